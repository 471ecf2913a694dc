"""The order that held-out losses support, and what it gains over order 1."""

from collections.abc import Sequence
from dataclasses import dataclass

from trailchain.engine.order.evaluation import Evaluation

CHANCE = 0.001  # an order that chance explains more often than this is not considered
HINT = 0.05  # order 1 is considered below this
CONFIDENCE = 0.99  # one-sided, that an order is worse than the best
UNSETTLED_SHARE = 0.01  # a gain this large that the folds cannot confirm means that data is short
PRACTICAL_SHARE = 0.9


@dataclass(frozen=True)
class Memory:
    """`order` is the smallest that is not significantly worse than the best.

    `gain` is the share of order 1's `bits` that the best order saves, confirmed or not, and `margin` half of its 95%
    interval. It is `unsettled` if a higher order gains much and the folds cannot confirm it.
    """

    order: int
    practical_order: int
    bits: float
    gain: float
    margin: float
    unsettled: bool

    @classmethod
    def of(cls, evaluation: Evaluation, p_values: Sequence[float]) -> "Memory":
        """`p_values` say, from order 0, how often chance would make an order differ from the one below."""
        candidates = {order for order, p_value in enumerate(p_values) if p_value < CHANCE}
        if len(candidates) > 1:  # the test has rejected order 0, and memory always has to beat order 1
            candidates = candidates - {0} | {1}
        elif len(p_values) > 1 and p_values[1] < HINT:
            candidates.add(1)
        bits = evaluation.fair_bits
        best = min(sorted(candidates), key=lambda order: bits[order])
        savings = {order: evaluation.saving(best, order) for order in candidates}
        order = min(order for order, saving in savings.items() if saving.bits <= saving.margin(CONFIDENCE))
        unsettled, first = bool(savings[order].bits > UNSETTLED_SHARE * bits[order]), float(bits[min(1, len(bits) - 1)])
        if best < 2:
            return cls(order, order, first, 0.0, 0.0, unsettled)
        gain, margin = evaluation.gain(best)
        enough = (k for k in range(2, order) if first - bits[k] >= PRACTICAL_SHARE * gain * first)
        return cls(order, next(enough, order), first, gain, margin, unsettled)

    @property
    def found(self) -> bool:
        return self.order > 1
