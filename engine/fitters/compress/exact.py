"""Proves classes optimal, or improves them, by column generation.

Take any prizes, and let no set's value be under `floor` ≤ 0. Then t classes cost at least Σ prizes + t·floor.
The linear program only supplies good prizes, so its rounding cannot make that bound wrong. Where a gap is left,
better classes can use only sets whose value is within the gap of the floor; an integer program over those ends it.
"""

from contextlib import suppress
from dataclasses import dataclass

import highspy
import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.base.arrays import Bools, Floats, Ints
from trailchain.engine.fitters.compress.deadline import Clock, OutOfTime
from trailchain.engine.fitters.compress.pools import TOLERANCE, merge_proportional
from trailchain.engine.fitters.compress.sets import Priced, TooManySets, cost
from trailchain.engine.fitters.compress.subproblem import sets_below

MAX_CONTEXTS = 62  # sets are bit masks
MAX_COLUMNS = 1024
TOTAL = 1e4  # counts are scaled to this sum, which puts TOLERANCE well above HiGHS's own
SLACK = TOLERANCE * TOTAL / 2
SETS_A_ROUND = 100


@dataclass(frozen=True)
class Duals:
    prizes: Floats  # for covering each context
    class_price: float
    shares: Floats  # how much of each set the solution uses


def relaxed(sets: Bools, losses: Floats, size: int, clock: Clock) -> Duals | None:
    """Solves the linear program. Interior duals, without crossover, need far fewer rounds of pricing."""
    program = _program(sets, losses, size, clock)
    for option, value in {"solver": "ipm", "run_crossover": "off", "presolve": "off"}.items():
        program.setOptionValue(option, value)
    program.setOptionValue("ipm_optimality_tolerance", 1e-11)
    program.run()
    clock.check()
    solution = program.getSolution()
    duals = np.array(solution.row_dual)
    if not solution.dual_valid or not np.isfinite(duals).all():
        return None
    return Duals(duals[:-1], max(-duals[-1], 0.0), np.array(solution.col_value))


def integral(sets: Bools, losses: Floats, size: int, clock: Clock) -> tuple[Ints | None, float]:
    """The best classes found among these sets, and a lower bound on the loss of any that they can form."""
    program = _program(sets, losses, size, clock)
    program.changeColsIntegrality(len(sets), np.arange(len(sets), dtype=np.int32), np.ones(len(sets), np.uint8))
    program.setOptionValue("mip_rel_gap", 0.0)
    program.run()
    solution = program.getSolution()
    finished = program.getModelStatus() in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit)
    chosen = sets[np.array(solution.col_value) > 0.5] if solution.value_valid else None
    return None if chosen is None else chosen.argmax(axis=0), program.getInfo().mip_dual_bound if finished else 0.0


def _program(sets: Bools, losses: Floats, size: int, clock: Clock) -> highspy.Highs:
    """Covering does as well as partitioning, since a set loses no more once a context leaves it."""
    clock.check()
    count, contexts = sets.shape
    program = highspy.Highs()  # type: ignore[no-untyped-call]
    program.silent()
    program.setOptionValue("time_limit", clock.left)
    lower, upper = np.append(np.ones(contexts), -np.inf), np.append(np.full(contexts, np.inf), size)
    program.addRows(contexts + 1, lower, upper, 0, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
    columns, rows = np.nonzero(np.column_stack([sets, np.ones(count, bool)]))
    starts = np.searchsorted(columns, np.arange(count)).astype(np.int32)
    unbounded = np.full(count, np.inf)
    program.addCols(
        count, losses.tolist(), np.zeros(count), unbounded, len(rows), starts, rows.astype(np.int32), np.ones(len(rows))
    )
    return program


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

    def _generate(self) -> Duals | None:
        """Adds sets until local search finds none that the linear program wants."""
        while duals := relaxed(self._sets, self._unpriced.values(self._sets), self._size, self._clock):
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

    def _promising(self, duals: Duals) -> Bools:
        """The known sets that could be part of better classes."""
        limit = self._loss - duals.prizes.sum() + (self._size - 1) * duals.class_price
        return self._sets.compress(self._priced(duals.prizes).values(self._sets) < limit, axis=0)

    def _close_gap(self, duals: Duals) -> bool:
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
        classes, bound = integral(sets, self._unpriced.values(sets), self._size, self._clock)
        if classes is not None and self._unpriced.values(chosen := _sets_of(classes)).sum() < self._loss - SLACK / 2:
            self._best = chosen
        return bound


def _sets_of(classes: Ints) -> Bools:
    sets: Bools = classes == np.unique(classes)[:, None]
    return sets
