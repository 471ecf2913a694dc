"""The verdict: how much history decides the next step, and how far that can be trusted."""

from dataclasses import dataclass, field
from typing import Literal

from trailchain.engine.base.errors import flag
from trailchain.engine.base.text import plural, precise_percent
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import HIGHEST_ORDER
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.order.survey import Survey

Limit = Literal["data", "max_order"]

CHANCE = 0.001  # an order that chance explains more often than this is not considered
CONFIDENCE = 0.99  # one-sided, that an order is worse than the best
UNSETTLED_SHARE = 0.01  # a gain this large that the folds cannot confirm means that data is short
PRACTICAL_SHARE = 0.9
MAKE_MEMORY = ("map", "top_states", "grid", "min_dwell", "drop_self_loops", "min_length")


@dataclass(frozen=True)
class Verdict:
    """The order that a log supports, in figures and in words.

    `gain` is the share of order 1's held-out loss that the best order saves, with its 95% interval. Both are 0 when
    no memory was found. `filters` are the options in use that can make memory of their own.
    """

    order: int
    practical_order: int
    gain: float
    gain_interval: tuple[float, float]
    markovian: bool | None
    tested_through: int
    limited_by: Limit | None
    filters: tuple[str, ...]
    max_order: int = field(repr=False)
    folds: int = field(repr=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        sentences = self._memory() if self.order > 1 else self._no_memory()
        object.__setattr__(self, "text", " ".join(sentences))

    def __str__(self) -> str:
        return self.text

    @property
    def is_lower_bound(self) -> bool:
        """Whether the memory may be longer than `order`, as no longer history could be tested."""
        return self.limited_by is not None and self.order == self.tested_through

    def _memory(self) -> list[str]:
        low, high = map(precise_percent, self.gain_interval)
        gain = (
            f"Memory cuts held-out loss by {precise_percent(self.gain)} against order 1 (95% interval {low} to {high})"
        )
        if self.practical_order < self.order:
            gain += f", and order {self.practical_order} gives at least {PRACTICAL_SHARE:.0%} of that"
        extent = "at least " if self.is_lower_bound else ""
        sentences = [f"Not Markovian: the next step depends on {extent}the last {self.order} states.", f"{gain}."]
        if self.limited_by == "max_order":
            advice = f", so try a --max-order above {self.max_order}" if self.max_order < HIGHEST_ORDER else ""
            sentences.append(f"The gain has not stopped{advice}.")
        elif self.limited_by:
            sentences.append(self._too_little_data())
        if self.filters:
            sentences.append(f"Some or all of this memory may be an effect of {' and '.join(self.filters)}.")
        return sentences

    def _no_memory(self) -> list[str]:
        if self.folds < 2:
            return [
                "No verdict: all the trails fall in one fold, so nothing can be held out.",
                "Add trails, or cut them with --gap.",
            ]
        if self.limited_by == "max_order":
            return ["Memory was not tested: that takes a --max-order of at least 2."]
        if self.markovian:
            finding = (
                "depends on the current state alone" if self.order else "does not even depend on the current state"
            )
            return [f"Markovian: the next step {finding}.", f"No memory was found through order {self.tested_through}."]
        finding = f"No memory found through order {self.tested_through}" if self.tested_through > 1 else "Undecided"
        return [f"{finding}: no order is clearly better than order {self.order}.", self._too_little_data()]

    def _too_little_data(self) -> str:
        longer = f"histories of more than {plural(self.tested_through, 'state')}"
        return f"There is too little data to judge {longer if self.tested_through else 'any history'}."


def judge(survey: Survey, counts: Counts) -> Verdict:
    """The smallest order whose held-out loss is not significantly worse than the best."""
    evaluation, top = survey.evaluation, counts.max_order
    candidates = {order for order, p_value in enumerate(survey.p_values) if p_value < CHANCE}
    candidates.add(min(1, max(candidates)))  # memory always has to beat order 1
    end_share = counts.account.trails / counts.steps
    best = max(sorted(candidates), key=lambda order: evaluation.saving(order, 0, end_share).bits)
    savings = {order: evaluation.saving(best, order, end_share) for order in candidates}
    order = min(order for order, saving in savings.items() if saving.bits <= saving.margin(CONFIDENCE))

    unsettled = savings[order].bits > UNSETTLED_SHARE * evaluation.bits[order]
    tested = order if unsettled else max(survey.tested_through, order)
    limited_by: Limit | None = "data" if tested < top else "max_order" if order == top or top < 2 else None
    markovian = False if order > 1 else None if limited_by else True
    practical, gain, interval = _gain(evaluation, order, best) if order > 1 else (order, 0.0, (0.0, 0.0))
    filters = tuple(flag(name) for name in MAKE_MEMORY if name in counts.plan.shaping())
    return Verdict(order, practical, gain, interval, markovian, tested, limited_by, filters, top, evaluation.folds)


def _gain(evaluation: Evaluation, order: int, best: int) -> tuple[int, float, tuple[float, float]]:
    saving, first = evaluation.saving(best, 1), float(evaluation.bits[1])
    gain, margin = saving.bits / first, saving.margin(0.975) / first
    enough = (k for k in range(2, order) if first - evaluation.bits[k] >= PRACTICAL_SHARE * saving.bits)
    return next(enough, order), gain, (gain - margin, min(gain + margin, 1.0))
