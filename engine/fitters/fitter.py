"""What a fitter is given, and what it gives back."""

from collections.abc import Mapping, Sequence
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
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.estimates import UNSMOOTHED, Estimator
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.smoothing.held_out import HeldOut, hold_out
from trailchain.engine.smoothing.losses import tune

TUNED_ROWS = 100_000


@dataclass(frozen=True)
class Fitted:
    """A fitter's answer. `fields` join the fit's JSON and are saved with the model; `parts` follow its summary."""

    map: ContextMap
    fields: Mapping[str, Any] = field(default_factory=dict)
    parts: Sequence[str | Table] = ()


@dataclass(frozen=True)
class Training:
    """The counts to fit, and what fitters derive from them, each worked out on first use."""

    counts: Counts
    smoothed: bool = True

    @cached_property
    def tree(self) -> ContextTree:
        return self.counts.tree()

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
        rows = self.counts.rows()
        held = np.isin(rows.fold, folds)
        return grow_tree(rows.take(np.flatnonzero(~held))), rows.take(np.flatnonzero(held))

    def held_out_bits(self, context_map: ContextMap, rows: CountRows) -> float:
        """The loss per step, on `rows`, of the model that a map gives."""
        contexts, distributions = build(context_map, len(self.counts.labels) + 1, self.estimator)
        serving = contexts.distribution[contexts.match(rows.history, len(rows))]
        with np.errstate(divide="ignore"):
            return float(-(rows.n @ np.log2(distributions.probabilities(serving, rows.next))) / rows.n.sum())

    def tables(self, context_map: ContextMap) -> ModelTables:
        """The arrays of the model that a map gives."""
        labels, links = self.counts.labels, context_map.tree.links()
        contexts, distributions = build(context_map, len(labels) + 1, self.estimator)
        fit = _state_log_likelihood(context_map, contexts, distributions)
        gain = self._held_out_gain(contexts.order)
        return ModelTables(labels, contexts, distributions, links, fit, gain, self.estimator, self.counts.plan)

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
