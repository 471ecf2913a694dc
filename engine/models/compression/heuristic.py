"""A seeded local search for good classes.

Classes are added a few at a time, each seeded with a context that fits its class badly. Contexts then move to
whichever class lowers the cost, priced exactly (Hartigan's rule; Lloyd's stalls on sparse counts, where a context
cannot join a class that has never seen one of its next states). Further rounds add spare classes and merge the
cheapest pairs again, and are kept when they help.
"""

from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.arrays import Ints
from trailchain.engine.models.compression.clock import Clock, OutOfTime
from trailchain.engine.models.compression.moves import Moves
from trailchain.engine.models.compression.pools import TOLERANCE, pool, total_cost

WORK = 6e9  # rounds stop after this many multiplications, so that the answer does not depend on the machine
FINAL_WORK = 2e9  # for the last sweeps
PATIENCE = 25  # rounds in a row without a gain
QUICK_SWEEPS, MAX_SWEEPS = 3, 12
SETTLED = 1e-3  # a sweep that gains less than this share of the loss is the last


class Search:
    def __init__(self, counts: csr_array, seed: int, clock: Clock) -> None:
        self._counts = counts
        self._moves = Moves(counts)
        self._random = np.random.default_rng(seed)
        self._clock = clock
        self._tie = TOLERANCE * float(counts.sum())
        self._work = 0

    def best_classes(self, size: int) -> Ints:
        """At most `size` classes, which must be at least 2 and fewer than the rows."""
        classes: Ints = np.zeros(self._counts.shape[0], np.int64)
        for halvings in reversed(range((size - 1).bit_length())):
            classes = self._settle(self._split(classes, -(-size >> halvings)), QUICK_SWEEPS if halvings else MAX_SWEEPS)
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
            partners, prices = moves.joining(pooled, target, self._clock)
            merged: set[int] = set()
            for first in np.argsort(prices, kind="stable")[: len(names) - size]:
                if merged.isdisjoint(pair := (first, partners[first])):
                    merged.update(pair)
                    target[first] = partners[first]
            classes = target[classes]

    def _settle(self, classes: Ints, sweeps: int) -> Ints:
        with suppress(OutOfTime):
            self._clock.check()
            loss = self._loss(classes)
            for _ in range(sweeps):
                before = loss
                classes, loss = self._sweep(classes, loss) or (classes, loss)
                if before - loss <= SETTLED * loss:
                    break
        return classes

    def _sweep(self, classes: Ints, loss: float) -> tuple[Ints, float] | None:
        """Makes every move that gains. Moves can spoil each other, so on failure it tries the better half."""
        self._clock.check()
        pooled = self._pool(classes)
        self._work += self._moves.work * (pooled.shape[0] + 20)
        targets, prices = self._moves.joining(pooled, classes, self._clock)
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
