"""Keeps a few very heavy users, such as bots, from speaking for everyone."""

import numpy as np

from trailchain.engine.arrays import Floats, Ints, sort_order, totals

HEAVIEST_SHARE, FEWEST_HEAVY = 0.01, 3
ALLOWED_MULTIPLE, LOWEST_CAP = 3, 10


def restraint(pool: Ints, steps: Ints, copies: Ints) -> Floats:
    """A factor for each user that caps their steps at three times the 99th percentile of their pool's users.

    Pools are numbered from 0 with none empty. A pool's three heaviest users never set its cap.
    """
    order = sort_order([pool, steps])
    users = totals(pool, copies, int(pool.max()) + 1)
    heavy = np.minimum(np.maximum((users * HEAVIEST_SHARE).astype(np.int64), FEWEST_HEAVY), users - 1)
    ordinary = steps[order[np.searchsorted(np.cumsum(copies[order]), np.cumsum(users) - heavy)]]
    return np.asarray(np.minimum(np.maximum(ALLOWED_MULTIPLE * ordinary, LOWEST_CAP)[pool] / steps, 1))
