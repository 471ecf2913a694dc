"""Proves classes optimal, or improves them, by column generation.

Take any prizes, and let no set's value be under `floor` ≤ 0. Then t classes cost at least Σ prizes + t·floor.
The linear program only supplies good prizes, so its rounding cannot make that bound wrong. Where a gap is left,
better classes can use only sets whose value is within the gap of the floor; an integer program over those ends it.
"""

from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.arrays import Bools, Floats, Ints
from trailchain.engine.models.compression import master
from trailchain.engine.models.compression.clock import Clock, OutOfTime
from trailchain.engine.models.compression.pools import TOLERANCE, merge_proportional
from trailchain.engine.models.compression.pricing import sets_below
from trailchain.engine.models.compression.sets import Priced, TooManySets, cost

MAX_CONTEXTS = 62  # sets are bit masks
MAX_COLUMNS = 1024
TOTAL = 1e4  # counts are scaled to this sum, which puts TOLERANCE well above HiGHS's own
SLACK = TOLERANCE * TOTAL / 2
SETS_A_ROUND = 100


def improve_and_bound(counts: csr_array, classes: Ints, size: int, clock: Clock) -> tuple[Ints, float]:
    """Classes at least as good as those given, and a loss that no `size` classes can go under."""
    if counts.shape[0] > MAX_CONTEXTS:
        return classes, 0.0
    columns = counts.T.tocsr()
    columns, _ = merge_proportional(columns[np.diff(columns.indptr) > 0])  # changes no set's loss
    if columns.shape[0] > MAX_COLUMNS:
        return classes, 0.0
    proof = _Proof(columns.T.tocsr(), classes, size, clock)
    proof.run()
    return proof.classes, proof.least_loss


class _Proof:
    def __init__(self, counts: csr_array, classes: Ints, size: int, clock: Clock) -> None:
        self._order = np.argsort(-counts.sum(axis=1), kind="stable")
        self._scale = TOTAL / float(counts.sum())
        dense = counts[self._order].toarray() * self._scale
        self._counts = np.column_stack([dense, dense.sum(axis=1)])
        self._unpriced = Priced(self._counts, cost(self._counts))
        self._size, self._clock = size, clock
        self._random = np.random.default_rng(0)
        self._best = _sets_of(classes[self._order])
        self._sets = np.vstack([self._best, np.eye(len(classes), dtype=bool), np.ones(len(classes), bool)])
        self._bound = 0.0

    @property
    def classes(self) -> Ints:
        return np.asarray(self._best.argmax(axis=0))[np.argsort(self._order)]

    @property
    def least_loss(self) -> float:
        return self._bound / self._scale

    def run(self) -> None:
        with suppress(OutOfTime, TooManySets):
            while duals := self._generate():
                if self._loss - duals.prizes.sum() + self._size * duals.class_price > SLACK:
                    self._choose_among(self._promising(duals))
                if self._close_gap(duals):
                    return

    @property
    def _loss(self) -> float:
        return float(self._unpriced.values(self._best).sum())

    @property
    def _margin(self) -> float:
        """How far under the class price a set may be without counting as a new column."""
        return SLACK / 2 / self._size

    def _priced(self, prizes: Floats) -> Priced:
        return Priced(self._counts, self._unpriced.prizes + prizes)

    def _generate(self) -> master.Duals | None:
        """Adds sets until local search finds none that the linear program wants."""
        while duals := master.relaxed(self._sets, self._unpriced.values(self._sets), self._size, self._clock):
            contexts, priced = len(self._counts), self._priced(duals.prizes)
            in_use = self._sets[np.argsort(-duals.shares, kind="stable")[:contexts]]
            drawn = self._random.random((contexts, contexts)) < self._random.random((contexts, 1)) / 2
            sets = priced.descend(np.vstack([np.eye(contexts, dtype=bool), in_use, drawn]), self._clock)
            if not self._add(sets, priced.values(sets), -duals.class_price - self._margin):
                break
        return duals

    def _add(self, sets: Bools, values: Floats, floor: float) -> bool:
        """Takes in the best new sets under the floor. False if there are none."""
        ranked = np.argsort(values, kind="stable")[: (values < floor).sum()]
        known = len(self._sets)
        both = np.vstack([self._sets, sets[ranked]])
        _, first = np.unique(np.packbits(both, axis=1), axis=0, return_index=True)
        new = np.sort(first[first >= known])[:SETS_A_ROUND]
        self._sets = np.vstack([self._sets, both[new]])
        return len(new) > 0

    def _promising(self, duals: master.Duals) -> Bools:
        """The known sets that could be part of better classes."""
        limit = self._loss - duals.prizes.sum() + (self._size - 1) * duals.class_price
        return self._sets.compress(self._priced(duals.prizes).values(self._sets) < limit, axis=0)

    def _close_gap(self, duals: master.Duals) -> bool:
        """Prices exactly. False if that finds sets that local search missed, so that the program must go on."""
        priced, prizes = self._priced(duals.prizes), float(duals.prizes.sum())
        target = self._loss - SLACK
        floor = min(-duals.class_price, float(priced.values(self._sets).min())) - self._margin
        threshold = max(target - prizes - (self._size - 1) * floor, floor)
        found = sets_below(priced, threshold, floor, self._clock)
        if (found.values < floor).any():
            return not self._add(found.members, found.values, floor)
        self._bound = prizes + self._size * floor
        if self._bound < target:
            with_other_sets = prizes + found.threshold + (self._size - 1) * floor
            self._bound = max(self._bound, min(self._choose_among(found.members), with_other_sets))
        return True

    def _choose_among(self, sets: Bools) -> float:
        """Keeps the best classes made of these sets, if they are better. Returns a bound on their loss."""
        sets = np.vstack([self._best, sets])
        classes, bound = master.integral(sets, self._unpriced.values(sets), self._size, self._clock)
        if classes is not None and self._unpriced.values(chosen := _sets_of(classes)).sum() < self._loss - SLACK / 2:
            self._best = chosen
        return bound


def _sets_of(classes: Ints) -> Bools:
    sets: Bools = classes == np.unique(classes)[:, None]
    return sets
