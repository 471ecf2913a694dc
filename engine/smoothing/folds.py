"""Leave-one-fold-out counts for chosen rows of a block. Each is a total less the fold's own part of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, run_starts, sort_order, sums_by
from trailchain.engine.counts.rows import FOLDS, RESET, CountRows
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.smoothing.formula import root

NARROW_BELOW = 0.9  # dropping the rows that no chosen row needs pays only when less than this share stays


@dataclass(frozen=True)
class Cells:
    """How often transitions of a level occur in single folds, sorted by (transition, fold)."""

    level: Level
    key: Ints  # transition · FOLDS + fold
    n: Floats

    @classmethod
    def of(cls, level: Level, transition: Ints, fold: Ints, n: Ints) -> "Cells":
        key = transition.astype(np.int64, copy=False) * FOLDS + fold
        if len(level.n) * FOLDS < 4 * len(key):  # few enough for a full table, which saves the sort
            table = np.bincount(key, n)
            key = np.flatnonzero(table > 0)
            sums = table[key]
        else:
            order = sort_order([key])
            key = key.take(order)
            first = np.flatnonzero(run_starts(key))
            key, sums = key.take(first), np.add.reduceat(n.take(order), first, dtype=np.float64)
        return cls(level, key, np.asarray(sums, np.float64))

    @property
    def transition(self) -> Ints:
        return self.key // FOLDS

    @cached_property
    def fold(self) -> Ints:
        return np.asarray(self.key - self.transition * FOLDS, np.uint8)

    def elsewhere(self, transition: Ints, fold: Ints) -> Floats:
        """How often each transition occurs outside its fold."""
        key = transition.astype(np.int64, copy=False) * FOLDS + fold
        cell = np.minimum(np.searchsorted(self.key, key), len(self.key) - 1)
        return np.asarray(self.level.n[transition] - np.where(self.key[cell] == key, self.n[cell], 0))

    @property
    def context(self) -> Ints:
        return self.level.context.take(self.transition)

    @property
    def shorter(self) -> Ints:
        return self.level.shorter.take(self.transition)

    @property
    def total(self) -> Floats:
        return self.level.n.take(self.transition).astype(np.float64)

    @cached_property
    def alone(self) -> Bools:
        """Marks the cells whose transition occurs in no other fold."""
        return np.asarray(self.n == self.total)

    @property
    def lost_root(self) -> Floats:
        """What √n of each cell's transition loses without the cell's fold."""
        total = self.total
        return root(total) - root(total - self.n)


class FoldGroups:
    """Numbers the (index, fold) pairs that are asked about, so that sums over them need only a small table."""

    def __init__(self, index: Ints, fold: Ints, size: int) -> None:
        self._base = np.zeros(size, np.int32)  # the first FOLDS places take whatever nobody asked about
        self._base[index] = 1
        distinct = np.flatnonzero(self._base > 0)
        self._base[distinct] = np.arange(1, len(distinct) + 1) * FOLDS
        self._size = (len(distinct) + 1) * FOLDS
        self._asked = self._of(index, fold)

    def _of(self, index: Ints, fold: Ints) -> Ints:
        return np.asarray(np.add(self._base.take(index), fold, dtype=np.int64))

    def sums(self, index: Ints, fold: Ints, *values: Floats | Bools) -> list[Floats]:
        """For each pair asked about, the sum of each of `values` over the same pair."""
        places = self._of(index, fold)
        return [sums_by(places, value, self._size).take(self._asked) for value in values]

    def holds(self, index: Ints, fold: Ints) -> Bools:
        """Marks the pairs that were asked about."""
        asked = np.zeros(self._size, np.bool_)
        asked[self._asked] = True
        return asked.take(self._of(index, fold))


@dataclass(frozen=True)
class HeldOutLevel:
    """The chosen rows that reach one level, with what the other folds hold about their contexts."""

    order: int
    cells: Cells
    rows: Ints  # positions among the chosen rows
    fold: Ints
    transition: Ints
    context: Ints
    c: Floats
    n: Floats
    t: Floats
    inner: Bools  # the other folds know the context, and it does not begin with the trail's start


def held_out_levels(rows: CountRows, tree: ContextTree, chosen: Ints) -> Iterator[HeldOutLevel]:
    """Follows the chosen rows from order 1 up, each until its context is unknown or reaches the trail's start."""
    transitions = tree.transitions_by_order()
    alive = np.arange(len(chosen))
    near: Ints | None = None  # the rows that share a context and a fold with a chosen row; at first, all
    fold, n = rows.fold, rows.n
    for order, level in enumerate(tree.levels[1:], 1):
        transition = transitions.pop(0)
        reached, transition = transition[chosen[alive]], transition if near is None else transition.take(near)
        cells = Cells.of(level, transition, fold, n)
        held = _held_out_level(order, cells, alive, reached, rows.fold[chosen[alive]])
        yield held
        alive = alive[held.inner]
        if not len(alive) or level is tree.levels[-1]:
            return
        wanted = FoldGroups(held.context[held.inner], held.fold[held.inner], level.contexts)
        if cells.n.compress(wanted.holds(cells.context, cells.fold)).sum() < NARROW_BELOW * cells.n.sum():
            kept = np.flatnonzero(wanted.holds(level.context.take(transition), fold))
            near, fold, n = kept if near is None else near.take(kept), fold.take(kept), n.take(kept)


def _held_out_level(order: int, cells: Cells, rows: Ints, transition: Ints, fold: Ints) -> HeldOutLevel:
    level = cells.level
    context = level.context[transition]
    steps, alone = FoldGroups(context, fold, level.contexts).sums(cells.context, cells.fold, cells.n, cells.alone)
    t = np.bincount(level.context)[context] - alone
    inner = (t > 0) & (level.state[context] != RESET)
    c, n = cells.elsewhere(transition, fold), level.support[context] - steps
    return HeldOutLevel(order, cells, rows, fold, transition, context, c, n, t, inner)
