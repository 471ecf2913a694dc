"""What a fitter is given, and what it gives back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by
from trailchain.engine.base.results import Table
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import ContextTree, grow_tree
from trailchain.engine.models.assembly import ContextMap, build
from trailchain.engine.models.contexts import Contexts
from trailchain.engine.models.design_effects import design_effects
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.estimates import UNSMOOTHED, Estimator
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.smoothing.held_out import HeldOut, hold_out
from trailchain.engine.smoothing.losses import tune
from trailchain.engine.trails.tally import FOLDS

TUNED_ROWS = 100_000
REFITTED_ROWS = 100_000  # further folds take a turn at being held out while their tables add up to fewer rows


@dataclass(frozen=True)
class HeldOutLoss:
    """Bits a step on users whom the model was not fitted to, beside those of order 1. Unsmoothed, they may be inf."""

    bits: float
    order_1_bits: float

    def sentence(self) -> str:
        if self.bits == math.inf:
            return "Held out, its loss is infinite: without smoothing it gives no chance to steps that it has not seen."
        if self.bits == self.order_1_bits:
            return f"Held out, it scores about {self.bits:.3f} bits a step, as order 1 does."
        first = f"{self.order_1_bits:.3f}" if self.order_1_bits < math.inf else "an infinite loss"
        worse = " So order 1 predicts better." * (round(self.bits, 3) > round(self.order_1_bits, 3))
        return f"Held out, it scores about {self.bits:.3f} bits a step, against {first} at order 1.{worse}"


@dataclass(frozen=True)
class Fitted:
    """A fitter's answer. `fields` join the fit's JSON and are saved with the model; `parts` follow its summary."""

    map: ContextMap
    fields: Mapping[str, Any] = field(default_factory=dict)
    parts: Sequence[str | Table] = ()
    held_out: HeldOutLoss | None = None


@dataclass(frozen=True)
class Training:
    """The counts to fit, and what fitters derive from them, each worked out on first use."""

    counts: Counts
    smoothed: bool = True
    _rows: dict[int, CountRows] = field(default_factory=dict, init=False)

    @property
    def rows(self) -> CountRows:
        return self.rows_at(self.counts.max_order)

    def rows_at(self, order: int) -> CountRows:
        """The count rows of an order, from which a map's tree must be grown."""
        if order not in self._rows:
            self._rows[order] = self.counts.at_order(order).rows()
        return self._rows[order]

    @cached_property
    def tree(self) -> ContextTree:
        return grow_tree(self.rows)

    @cached_property
    def filled_folds(self) -> list[int]:
        """The folds that hold any row, the fullest first."""
        sizes = np.bincount(self.rows.fold)
        return list(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist())

    @cached_property
    def sample(self) -> HeldOut:
        """The rows that smoothing is tuned on."""
        return hold_out(self.counts, TUNED_ROWS)

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(tune(self.sample)) if self.smoothed else UNSMOOTHED

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """The held-out losses of the sample. That takes smoothing and two folds."""
        smoothing = self.estimator.smoothing
        if smoothing is None or len(np.unique(self.sample.rows.fold)) < 2:
            return None
        return Evaluation.of(self.sample, smoothing)

    def split(self, folds: Sequence[int]) -> tuple[ContextTree, CountRows]:
        """The tree of all other folds, and the rows of these, for `held_out_bits`. Both must have some rows."""
        held = np.isin(self.rows.fold, folds)
        return grow_tree(self.rows.take(np.flatnonzero(~held))), self.rows.take(np.flatnonzero(held))

    def held_out_order(self, order: int) -> HeldOutLoss | None:
        """The loss of every context of one order, which leaves nothing to choose."""
        if not self.smoothed:
            return self.held_out(lambda tree: ContextMap.of_order(tree, order))
        return HeldOutLoss(*self.evaluation.bits[[order, 1]].tolist()) if self.evaluation else None

    def held_out(self, choose: Callable[[ContextTree], ContextMap], most_splits: int = FOLDS) -> HeldOutLoss | None:
        """The loss of a method on folds that neither its counts nor its choice of a map have seen.

        A large table holds out one fold, of middling size. What that gives over order 1 is then applied to order 1's
        loss on all folds, so that the figures of all methods can be compared.
        """
        if len(folds := self.filled_folds) < 2:
            return None
        turns = max(min(REFITTED_ROWS // len(self.rows), most_splits, len(folds)), 1)
        sums = np.zeros(3)
        for fold in folds[(len(folds) - turns) // 2 :][:turns]:
            tree, rows = self.split([fold])
            losses = (self.held_out_bits(chosen, rows) for chosen in (choose(tree), ContextMap.of_order(tree, 1)))
            sums += float(rows.n.sum()) * np.array([1, *losses])
        bits, first = (sums[1:] / sums[0]).tolist()
        if not self.evaluation:
            return HeldOutLoss(bits, first)
        overall = float(self.evaluation.bits[1])
        return HeldOutLoss(overall * (bits / first), overall)

    def held_out_bits(self, context_map: ContextMap, rows: CountRows) -> float:
        """The loss per step, on `rows`, of the model that a map gives."""
        contexts, distributions = build(context_map, len(self.counts.labels) + 1, self.estimator)
        serving = contexts.distribution[contexts.match(rows.history, len(rows))]
        with np.errstate(divide="ignore"):
            return float(-(rows.n @ np.log2(distributions.probabilities(serving, rows.next))) / rows.n.sum())

    def tables(self, context_map: ContextMap, *, intervals: bool = True) -> ModelTables:
        """The arrays of the model that a map gives. Its `intervals` allow for users who differ, if there are folds."""
        labels, links = self.counts.labels, context_map.tree.links()
        contexts, distributions = build(context_map, len(labels) + 1, self.estimator)
        fit = _state_log_likelihood(context_map, contexts, distributions)
        gain = self._held_out_gain(contexts.order)
        arrays = ModelTables(labels, contexts, distributions, links, fit, gain, self.estimator, self.counts.plan)
        rows = self.rows_at(len(context_map.tree.levels) - 1)
        if not intervals or rows.fold.min() == rows.fold.max():
            return arrays
        return replace(arrays, design_effects=design_effects(context_map.tree, rows, contexts, distributions))

    def _held_out_gain(self, order: int) -> Floats:
        """The bits a step out of each state that this order saves over order 1. NaN where nothing was held out."""
        if not (held := self.evaluation):
            return np.full(len(self.counts.labels), np.nan)
        with np.errstate(invalid="ignore"):
            return np.asarray((held.state_bits[1] - held.state_bits[order]) / held.state_steps)


def _state_log_likelihood(context_map: ContextMap, contexts: Contexts, distributions: Distributions) -> Floats:
    """The log-likelihood of the steps out of each state, under the raw counts of the distributions that serve them."""
    levels = context_map.tree.levels[1 : max(contexts.order, 1) + 1]
    if context_map.min_count > 1:
        contexts, distributions = build(context_map, contexts.width, UNSMOOTHED)
    else:
        distributions = replace(
            distributions, probability=distributions.n / distributions.support[distributions.distribution]
        )
    matched: Ints = np.zeros(1, np.int64)
    for order, level in enumerate(levels, 1):
        matched = contexts.extend(matched[level.parent], level.state, order)
    top, tree = levels[-1], context_map.tree
    *_, state = islice(tree.of_current_state(levels[0].state), len(levels))
    logs = np.log(distributions.probabilities(contexts.distribution[matched][top.context], top.next))
    return sums_by(state[top.context], top.n * logs, contexts.width - 1)
