"""A seeded local search for good classes.

Classes are added a few at a time, each seeded with a context that fits its class badly. Contexts then move to
whichever class lowers the cost, priced exactly (Hartigan's rule; Lloyd's stalls on sparse counts, where a context
cannot join a class that has never seen one of its next states). Further rounds add spare classes and merge the
cheapest pairs again, and are kept when they help.
"""

import math
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array, hstack

from trailchain.engine.base.arrays import Floats, Ints, group, owners, x_log_x
from trailchain.engine.fitters.compress.deadline import Deadline, OutOfTime
from trailchain.engine.fitters.compress.pools import TOLERANCE, pool, row_costs, total_cost

WORK = 6e9  # rounds stop after this many multiplications, so that the answer does not depend on the machine
FINAL_WORK = 2e9  # for the last sweeps
PATIENCE = 25  # rounds in a row without a gain
QUICK_SWEEPS, MAX_SWEEPS = 3, 12
SETTLED = 1e-3  # a sweep that gains less than this share of the loss is the last
BLOCK_CELLS = 1 << 21


class LocalSearch:
    def __init__(self, counts: csr_array, seed: int, deadline: Deadline) -> None:
        self._counts = counts
        self._moves = Moves(counts)
        self._random = np.random.default_rng(seed)
        self._deadline = deadline
        self._tie = TOLERANCE * float(counts.sum())
        self._work = 0

    def first_classes(self, size: int) -> Ints:
        """At most `size` classes, which must be fewer than the rows."""
        classes: Ints = np.zeros(self._counts.shape[0], np.int64)
        for halvings in reversed(range((size - 1).bit_length())):
            classes = self._settle(
                self._split(classes, math.ceil(size / 2**halvings)), QUICK_SWEEPS if halvings else MAX_SWEEPS
            )
        return classes

    def best_classes(self, size: int) -> Ints:
        """The first classes, improved. `size` is at least 2."""
        classes = self.first_classes(size)
        loss, failures, spare = self._loss(classes), 0, size // 4
        with suppress(OutOfTime):
            while failures < PATIENCE and self._work < WORK:
                wider = min(size + max(spare, 1 + failures % 3), len(classes))
                trial = self._settle(self._split(classes, wider), QUICK_SWEEPS)
                trial = self._settle(self._merge(trial, size), MAX_SWEEPS)
                if (trial_loss := self._loss(trial)) < loss - self._tie:
                    classes, loss, failures = trial, trial_loss, 0
                else:
                    failures, spare = failures + 1, spare // 2
            while self._work < WORK + FINAL_WORK and (better := self._sweep(classes, loss)):
                classes, loss = better
        return classes

    def _loss(self, classes: Ints) -> float:
        return total_cost(self._counts, classes) - float(self._moves.costs.sum())

    def _pool(self, classes: Ints) -> csr_array:
        return pool(self._counts, classes, int(classes.max()) + 1)

    def _split(self, classes: Ints, size: int) -> Ints:
        """Gives contexts classes of their own, drawn in proportion to the gain, until there are `size`."""
        _, classes = np.unique(classes, return_inverse=True)
        used = int(classes.max()) + 1
        gains = self._moves.leaving(self._pool(classes), classes)
        seeds = np.argsort(-gains / self._random.exponential(size=len(gains)), kind="stable")[: size - used]
        classes[seeds] = used + np.arange(len(seeds))
        return classes

    def _merge(self, classes: Ints, size: int) -> Ints:
        """Merges the cheapest disjoint pairs of classes until `size` are left."""
        while True:
            names, classes = np.unique(classes, return_inverse=True)
            if len(names) <= size:
                return classes
            pooled, target = self._pool(classes), np.arange(len(names))
            moves = Moves(pooled)
            self._work += moves.work * len(names)
            partners, prices = moves.joining(pooled, target, self._deadline)
            merged: set[int] = set()
            for first in np.argsort(prices, kind="stable")[: len(names) - size]:
                if merged.isdisjoint(pair := (first, partners[first])):
                    merged.update(pair)
                    target[first] = partners[first]
            classes = target[classes]

    def _settle(self, classes: Ints, sweeps: int) -> Ints:
        """Sweeps until little is gained, or the time is up."""
        with suppress(OutOfTime):
            self._deadline.check()
            loss = self._loss(classes)
            for _ in range(sweeps):
                before = loss
                classes, loss = self._sweep(classes, loss) or (classes, loss)
                if before - loss <= SETTLED * loss:
                    break
        return classes

    def _sweep(self, classes: Ints, loss: float) -> tuple[Ints, float] | None:
        """Makes every move that gains. Moves can spoil each other, so on failure it tries the better half."""
        self._deadline.check()
        pooled = self._pool(classes)
        self._work += self._moves.work * (pooled.shape[0] + 20)
        targets, prices = self._moves.joining(pooled, classes, self._deadline)
        gains = self._moves.leaving(pooled, classes) - prices
        movers = np.flatnonzero(gains > self._tie)
        movers = movers[np.argsort(-gains[movers], kind="stable")]
        while len(movers):
            trial = classes.copy()
            trial[movers] = targets[movers]
            if (trial_loss := self._loss(trial)) < loss - gains[movers].sum() / 4:
                return trial, trial_loss
            movers = movers[: len(movers) // 2]
        return None


class Moves:
    """Prices moves for the rows of `counts`.

    A row changes a class's cost by a sum over its entries and its total, and each term depends only on a column
    and a count. Few such pairs are distinct, so a table of their terms, times a 0/1 matrix, prices every move.
    """

    def __init__(self, counts: csr_array) -> None:
        self.counts = counts
        self.costs = row_costs(counts)
        entries = _with_totals(counts)
        pairs = group(entries.indices, entries.data)
        self._column = entries.indices[pairs.first_row]
        self._count = entries.data[pairs.first_row].astype(np.float64)
        signs = np.where(entries.indices == counts.shape[1], 1.0, -1.0)
        self._terms = csr_array((signs, pairs.of_row, entries.indptr), shape=(counts.shape[0], len(pairs)))
        self._row = owners(np.diff(entries.indptr))

    @property
    def work(self) -> int:
        """Roughly the multiplications needed to price one class."""
        return self._terms.nnz + 2 * len(self.costs) + 20 * len(self._column)

    def leaving(self, pooled: csr_array, classes: Ints) -> Floats:
        """The loss that each row's class sheds when the row leaves it."""
        terms = self._terms
        before = _with_totals(pooled)[classes[self._row], self._column[terms.indices]]
        change = x_log_x(before) - x_log_x(before - self._count[terms.indices])
        return np.bincount(self._row, terms.data * change) - self.costs

    def joining(self, pooled: csr_array, classes: Ints, deadline: Deadline) -> tuple[Ints, Floats]:
        """For each row, the class other than its own that it can join most cheaply, and the loss that adds."""
        rows = np.arange(len(classes))
        best, price = classes.copy(), np.full(len(classes), np.inf)
        pooled = _with_totals(pooled)
        step = max(BLOCK_CELLS // max(*self._terms.shape, pooled.shape[1]), 8)
        for start in range(0, pooled.shape[0], step):
            deadline.check()
            before = np.ascontiguousarray(pooled[start : start + step].toarray().T, np.float64)
            table = x_log_x(before[self._column] + self._count[:, None]) - x_log_x(before)[self._column]
            prices = np.asarray(self._terms @ table)
            at_home = np.flatnonzero((classes >= start) & (classes < start + step))
            prices[at_home, classes[at_home] - start] = np.inf
            cheapest = prices.argmin(axis=1)
            lowest = prices[rows, cheapest]
            best, price = np.where(lowest < price, start + cheapest, best), np.minimum(lowest, price)
        return best, price - self.costs


def _with_totals(counts: csr_array) -> csr_array:
    return hstack([counts, csr_array(counts.sum(axis=1)[:, None])], format="csr").sorted_indices()
