"""What the checks share: a sample's steps under order 1, and the memory that is left in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from trailchain.engine.base.arrays import Floats, Groups, Ints, find, group, pair_keys, sums_by
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import grow_tree
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.order.memory import Memory
from trailchain.engine.order.significance import level_agreement
from trailchain.engine.smoothing.formula import Discount
from trailchain.engine.smoothing.held_out import gather, hold_out_block
from trailchain.engine.smoothing.losses import tune
from trailchain.engine.trails.sample import TrailSample
from trailchain.engine.trails.tally import FOLDS

TUNED_ROWS = 5000
DISCOUNT = Discount(0.7, 1.0, 0.1)
SIGNIFICANT_Z = 3.0


@dataclass(frozen=True)
class Suspect:
    """A cause that a log shows signs of. `what` is a noun phrase, and `remedy` a clause."""

    cause: str
    what: str
    remedy: str = ""


@dataclass(frozen=True)
class Split:
    """A `part` of the log for each step, within which order 1 may hold, and the bits a step that knowing it saves."""

    suspect: Suspect
    part: Ints
    saving: float


@dataclass(frozen=True)
class Steps:
    """A sample's steps. With a `part` for each, a state is another context in each part."""

    sample: TrailSample
    part: Ints | None = None

    def __len__(self) -> int:
        return len(self.sample.state)

    @property
    def next(self) -> Ints:
        return self.sample.state

    @cached_property
    def width(self) -> int:
        return int(self.next.max()) + 1

    @cached_property
    def current(self) -> Ints:
        [state] = self.sample.history(1)
        return state if self.part is None else pair_keys(self.part, state, self.width)

    @cached_property
    def fold(self) -> Ints:
        return self.sample.fold[self.sample.trail].astype(np.int64)

    @cached_property
    def unit(self) -> Ints:
        return self.sample.unit[self.sample.trail]

    @cached_property
    def weight(self) -> Ints:
        return self.sample.weight[self.sample.trail]

    @cached_property
    def links(self) -> Groups:
        """The steps by (current, next)."""
        return group(self.current, self.next)

    @cached_property
    def probability(self) -> Callable[[Ints, Ints], Floats]:
        """Order 1's chance of a candidate at a step, as the other folds have it. The sample must hold it."""
        links, width, contexts = self.links, self.width, group(self.current)
        keys = pair_keys(self.current[links.first_row], self.next[links.first_row], width)
        states, state = np.unique(self.next, return_inverse=True)  # tables for all of a large log's would be huge
        c, visits = self._elsewhere(links.of_row, len(links)), self._elsewhere(state, len(states))
        cells = (contexts.of_row[links.first_row, None].astype(np.int64) * FOLDS + np.arange(FOLDS)).ravel()
        n, t = (sums_by(cells, values.ravel(), len(contexts) * FOLDS).reshape(-1, FOLDS) for values in (c, c > 0))
        shorter = (visits + 0.5) / (visits.sum(axis=0) + 0.5 * width)

        def probability(steps: Ints, candidates: Ints) -> Floats:
            context, fold = contexts.of_row[steps], self.fold[steps]
            link, known = find(keys, pair_keys(self.current[steps], candidates, width))
            own, weight, _ = DISCOUNT.split(c[link, fold] * known, n[context, fold], t[context, fold])
            return np.asarray(own + weight * shorter[np.searchsorted(states, candidates), fold])

        return probability

    def _elsewhere(self, index: Ints, size: int) -> Floats:
        """[index, fold]: the steps in the other folds."""
        table = sums_by(pair_keys(index, self.fold, FOLDS), self.weight, size * FOLDS).reshape(size, FOLDS)
        return np.asarray(table.sum(axis=1, keepdims=True) - table)

    def memory(self, max_order: int) -> Memory:
        """Judges the orders as the sweep does, with smoothing that is tuned on fewer rows."""
        columns = [self.current, *self.sample.history(max_order)[1:], self.next, self.fold]
        distinct = group(*columns)
        *history, following, fold = (column[distinct.first_row] for column in columns)
        rows = CountRows(tuple(history), following, fold.astype(np.uint8), distinct.total(self.weight))
        tree = grow_tree(rows)
        held = gather([hold_out_block(rows, tree, 1.0)[0]], self.width - 1, 1.0)
        p_values = [level_agreement(*levels).p_value for levels in pairwise(tree.levels[1:])]
        return Memory.of(Evaluation.of(held, tune(held.sample(TUNED_ROWS))), [0, 0, *p_values])


def one_by_one(sample: TrailSample) -> TrailSample:
    """The sample with each copy of a weighted trail as a unit of its own."""
    if sample.weight.max() == 1:
        return sample
    copies = sample.take(np.repeat(np.arange(len(sample.weight)), sample.weight))
    return replace(copies, unit=np.arange(len(copies.unit)), weight=np.ones_like(copies.weight))


def confirmed(saved: Floats, unit: Ints, z: float = SIGNIFICANT_Z) -> float:
    """The mean of what some steps save, or 0 if it could be the luck of a few units."""
    mean = float(saved.mean()) if len(saved) else 0.0
    error = float(np.sqrt((sums_by(unit, saved - mean) ** 2).sum()))
    return mean if mean * len(saved) > z * error else 0.0
