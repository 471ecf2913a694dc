"""How well each order fits the data that was counted."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints, sum_n_log_n, totals
from trailchain.engine.counts.roll_up import RolledUpLevel, RollUp
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import Level


@dataclass(frozen=True)
class Fit:
    """One order's in-sample figures. They are sums over contexts, so the fits of separate blocks add up."""

    log_likelihood: float
    contexts: int
    transitions: int
    hits: int

    @classmethod
    def of(cls, level: Level | RolledUpLevel) -> "Fit":
        likeliest = np.ones(len(level.support), np.int64)
        repeated = np.flatnonzero(level.n > 1)
        n = level.n.take(repeated)
        np.maximum.at(likeliest, level.context.take(repeated), n)
        return cls(sum_n_log_n(n) - sum_n_log_n(level.support), len(level.support), len(level.n), int(likeliest.sum()))

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class BlockFits:
    """One block's fits from order 1 up, and its part of order 0: `n` steps to each `next` state."""

    fits: list[Fit]
    next: Ints
    n: Ints

    @classmethod
    def of(cls, from_top: Iterable[Level | RolledUpLevel]) -> "BlockFits":
        fits: list[Fit] = []
        for level in from_top:
            fits.insert(0, Fit.of(level))
        return cls(fits[1:], level.next, level.n)

    @classmethod
    def of_rows(cls, rows: CountRows) -> "BlockFits":
        """Fits the rows without growing their tree, which is quicker when nothing else needs it."""
        return cls.of(RollUp(rows).orders())


def total_fits(blocks: Sequence[BlockFits], states: int) -> list[Fit]:
    """The fit of each order from 0."""
    n = totals(np.concatenate([b.next for b in blocks]), np.concatenate([b.n for b in blocks]), states + 1)
    order_zero = Fit(sum_n_log_n(n) - sum_n_log_n(n.sum(keepdims=True)), 1, int(np.count_nonzero(n)), int(n.max()))
    return [order_zero, *(sum(fits[1:], fits[0]) for fits in zip(*(b.fits for b in blocks), strict=True))]
