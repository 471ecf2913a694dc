"""Threshold sampling of count rows: a row seen n times is kept with probability n / threshold, or surely above it."""

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import CountRows

_ODD = np.uint64(0x9E3779B97F4A7C15)


def table_threshold(counts: Counts, wanted: int) -> float:
    n, rows = counts.db.arrays("order/count_sizes", counts=counts.relation).values()
    return threshold(n.astype(np.float64), rows, wanted)


def threshold(n: Floats, rows: Ints, wanted: int) -> float:
    """The threshold that keeps about `wanted` rows, when rows[i] are seen n[i] times and n ascends. 1 keeps all."""
    if rows.sum() <= wanted:
        return 1.0
    room = wanted - (rows.sum() - np.cumsum(rows))  # what the rows heavier than n[i] leave for the others
    return float((np.cumsum(n * rows)[room > 0] / room[room > 0]).min())


def lots(rows: CountRows) -> Floats:
    """A number in [0, 1) for each row, which depends on its history, next state and fold alone."""
    mixed = np.ones(len(rows), np.uint64)
    for column in (*rows.history, rows.next, rows.fold):
        np.add(mixed, column, out=mixed, dtype=np.uint64, casting="unsafe")
        mixed *= _ODD
    for _ in range(2):
        mixed ^= mixed >> np.uint64(32)
        mixed *= _ODD
    return (mixed >> np.uint64(11)).view(np.int64) * 2.0**-53
