"""How well each order fits the data that was counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.arrays import Ints, n_log_n, run_starts, totals
from trailchain.engine.counts.tree import ContextTree, Level


@dataclass(frozen=True)
class Fit:
    """Sums over contexts, so that the fits of separate blocks add up."""

    log_likelihood: float
    contexts: int
    transitions: int
    hits: int

    @classmethod
    def of(cls, level: Level) -> "Fit":
        hits = np.maximum.reduceat(level.n, np.flatnonzero(run_starts(level.context))).sum()
        return cls(level.log_likelihood, level.contexts, len(level.n), int(hits))

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class BlockFits:
    fits: list[Fit]  # from order 1 up
    next: Ints
    n: Ints

    @classmethod
    def of(cls, tree: ContextTree) -> "BlockFits":
        return cls([Fit.of(level) for level in tree.levels[1:]], tree.levels[0].next, tree.levels[0].n)


def total_fits(blocks: Sequence[BlockFits], states: int) -> list[Fit]:
    """The fit of each order from 0."""
    n = totals(np.concatenate([b.next for b in blocks]), np.concatenate([b.n for b in blocks]), states + 1)
    order_zero = Fit(n_log_n(n) - n_log_n(n.sum(keepdims=True)), 1, int(np.count_nonzero(n)), int(n.max()))
    return [order_zero, *(sum(fits[1:], fits[0]) for fits in zip(*(b.fits for b in blocks), strict=True))]
