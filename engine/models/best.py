"""The best predictor: every context up to the order at which held-out loss stops falling."""

from trailchain.engine.errors import TrailchainError
from trailchain.engine.models.maps import ContextMap
from trailchain.engine.models.training import Fitted, Training

NEGLIGIBLE_BITS = 0.0005  # a longer history must save more than this, a step, to be worth its size


def fit_best(training: Training) -> Fitted:
    if not training.smoothed:
        raise TrailchainError("The best predictor is a smoothed one. For the raw chain, add --method fixed --order K.")
    counts, weight = training.counts, training.sample.weight
    bits = [float(loss @ weight / weight.sum()) for loss in training.sample_losses]
    order = next(k for k, loss in enumerate(bits) if loss <= min(bits) + NEGLIGIBLE_BITS)
    remark = f"Held out, it scores about {bits[order]:.3f} bits a step, against {bits[1]:.3f} at order 1."
    if order == counts.max_order:
        remark += " A higher --max-order may do better still."
    tree = counts.at_order(max(order, 1)).tree()
    return Fitted(ContextMap.of_order(tree, order), {"held_out_bits": bits[order]}, [remark])
