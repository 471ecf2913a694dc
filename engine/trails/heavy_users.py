"""The few users who have far more events than the others."""

import math
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.options import NONE
from trailchain.engine.base.text import percent, plural
from trailchain.engine.logs.relations import Paths
from trailchain.engine.trails.trails import Trails

FEWEST_USERS = 20
ORDINARY = 0.9  # this share of the users says what is usual
MARGIN = 1.25
SMALLEST_LIMIT = 20
SMALLEST_SHARE = 0.005
FEW_USERS, MOST_SHARE = 20, 1 / 3


@dataclass(frozen=True)
class HeavyUsers:
    """The users with more than `limit` events. Without users, they are trails."""

    limit: int
    users: int
    share: float  # of the events
    noun: str

    def __str__(self) -> str:
        return f"{plural(self.users, f'heavy {self.noun}')} with {percent(self.share)} of the events"

    @property
    def are_regulars(self) -> bool:
        """Whether they are many, and make much of the log."""
        return self.users > FEW_USERS and self.share > MOST_SHARE

    def part_of(self, trails: Trails, *, heavy: bool = False) -> Trails:
        """The trails of the other users, or of these."""
        return trails.derived("trails/by_user_size", has_users=trails.source.has_users, most=self.limit, heavy=heavy)


def heavy_users(trails: Trails, lowest_limit: int = 0) -> HeavyUsers | None:
    """The users who are larger than any would be if sizes fell off as they do among ordinary users, if they count.

    With an exponential tail, the largest of n is about log10(n) times the 90th percentile.
    """
    has_users = trails.source.has_users
    options = trails.plan.options
    is_cut = options.session not in (None, NONE) or options.gap or options.referrer or options.outside
    summed = has_users and bool(is_cut or trails.weighted or isinstance(trails.source, Paths))
    events, users = trails.db.arrays("trails/user_sizes", trails=trails.relation, summed=summed).values()
    if (total := int(users.sum())) < FEWEST_USERS:
        return None
    usual = int(events[np.searchsorted(np.cumsum(users), ORDINARY * total)])
    limit = max(math.ceil(MARGIN * usual * max(math.log10(total), 2)), SMALLEST_LIMIT, lowest_limit)
    volume, heavy = events * users.astype(np.float64), events > limit
    share = float(volume[heavy].sum() / volume.sum())
    if share < SMALLEST_SHARE:
        return None
    return HeavyUsers(limit, int(users[heavy].sum()), share, "user" if has_users else "trail")
