"""The best predictor: every context up to the order at which held-out loss stops falling."""

import math

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.tree import grow_tree
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.assembly import ContextMap

NEGLIGIBLE_BITS = 0.0005  # a longer history must save more than this, a step, to be worth its size
# Tuning flatters the held-out loss by about one nat, over the whole sample, for each parameter (as in AIC).
TUNED_PER_ORDER = 3


def fit_best(training: Training) -> Fitted:
    if not training.smoothed:
        raise TrailchainError("The best predictor is a smoothed one. For the raw chain, add --method fixed --order K.")
    counts, evaluation = training.counts, training.evaluation
    if not evaluation:
        remark = "The order and the smoothing are not tuned."
        return Fitted(ContextMap.of_order(training.tree, counts.max_order), parts=[remark])
    bits = evaluation.bits.tolist()
    optimism = TUNED_PER_ORDER / math.log(2) / (evaluation.fold_steps.sum() / evaluation.threshold)
    costs = {k: bits[k] + k * optimism for k in range(1, len(bits))}
    order = next(k for k, cost in costs.items() if cost <= min(costs.values()) + NEGLIGIBLE_BITS)
    remarks = ["A higher --max-order may do better still."] * (order == counts.max_order)
    tree = grow_tree(training.rows_at(order))
    return Fitted(ContextMap.of_order(tree, order), parts=remarks, held_out=training.held_out_order(order))
