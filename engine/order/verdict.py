"""The verdict: how much history decides the next step, and how far that can be trusted."""

from dataclasses import dataclass, field
from typing import Literal

from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.trails import FoldBy
from trailchain.engine.logs.options import flag
from trailchain.engine.order.survey import Survey
from trailchain.engine.text import plural

CHANCE = 0.001  # an order that chance explains more often than this is not considered
CONFIDENCE = 0.99  # one-sided, that an order is worse than the best
PRACTICAL_SHARE = 0.9
MAKE_MEMORY = ("map", "top_states", "grid", "min_dwell", "drop_self_loops", "min_length")


@dataclass(frozen=True)
class Verdict:
    """`gain` is the share of order 1's held-out loss that `best_order` saves, and its interval has 95% confidence."""

    order: int
    practical_order: int
    markovian: bool | None
    tested_through: int
    limited_by: Literal["data", "max_order"] | None
    best_order: int
    gain: float
    gain_interval: tuple[float, float]
    filters: tuple[str, ...]
    fold_by: FoldBy | None
    max_order: int = field(repr=False)
    folds: int = field(repr=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", " ".join(filter(None, [self._finding(), self._limit(), self._filters()])))

    def __str__(self) -> str:
        return self.text

    def _finding(self) -> str:
        if self.order > 1:
            low, high = map(_percent, self.gain_interval)
            text = (
                f"Not Markovian: the next step depends on the last {self.order} states. Memory cuts held-out loss by "
                f"{_percent(self.gain)} against order 1 (95% interval {low} to {high})"
            )
            if self.practical_order < self.order:
                text += f", and order {self.practical_order} gives at least {PRACTICAL_SHARE:.0%} of that"
            return text + "."
        if self.markovian:
            finding = (
                "depends on the current state alone" if self.order else "does not even depend on the current state"
            )
            return f"Markovian: the next step {finding}. No memory was found through order {self.tested_through}."
        if self.tested_through > 1:
            return f"No memory found through order {self.tested_through}: order {self.order} predicts as well as any."
        return f"Memory could not be tested. Order {self.order} predicts as well as any that was tried."

    def _limit(self) -> str:
        if self.limited_by == "max_order":
            reason = "The gain has not stopped" if self.order > 1 else "Memory begins at order 2"
            return f"{reason}, so try a --max-order above {self.max_order}."
        if self.limited_by is None:
            return ""
        if self.folds < 2:
            return "All the trails fall in one fold, so nothing can be held out. Add trails, or cut them with --gap."
        return (
            f"Histories of more than {plural(self.tested_through, 'state')} repeat too rarely in this log to be judged."
        )

    def _filters(self) -> str:
        if self.order < 2 or not self.filters:
            return ""
        return (
            f"Some or all of this memory may come from {' and '.join(self.filters)}, which can make memory of its own."
        )


def _percent(share: float) -> str:
    return f"{share:.{1 if abs(share) >= 0.1 else 2 if abs(share) >= 0.001 else 4}%}"


def judge(survey: Survey, counts: Counts) -> Verdict:
    evaluation, top = survey.evaluation, counts.max_order
    end_share = counts.account.trails / counts.steps
    candidates = [order for order, p_value in enumerate(survey.p_values) if p_value < CHANCE]
    best = max(candidates, key=lambda order: evaluation.saving(order, 0, end_share=end_share).bits)
    savings = {order: evaluation.saving(best, order, end_share=end_share) for order in candidates}
    order = next(k for k, saving in savings.items() if saving.bits <= saving.margin(CONFIDENCE))

    practical, gain, interval = order, 0.0, (0.0, 0.0)
    if order > 1:
        saving, first = evaluation.saving(best, 1), float(evaluation.bits[1])
        gain, margin = saving.bits / first, saving.margin(0.975) / first
        interval = gain - margin, min(gain + margin, 1.0)
        enough = (k for k in range(2, order) if first - evaluation.bits[k] >= PRACTICAL_SHARE * saving.bits)
        practical = next(enough, order)

    tested = max(survey.tested_through, order)
    limited_by: Literal["data", "max_order"] | None = None
    if tested < top:
        limited_by = "data"
    elif order == top or top < 2:
        limited_by = "max_order"
    markovian = False if order > 1 else None if limited_by else True
    filters = tuple(flag(name) for name in MAKE_MEMORY if name in counts.preparation.options)
    best, folds = best if order > 1 else order, savings[best].folds
    return Verdict(
        order, practical, markovian, tested, limited_by, best, gain, interval, filters, counts.fold_by, top, folds
    )
