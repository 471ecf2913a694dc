"""The chain of one fixed order."""

import numpy as np

from trailchain.engine.base.errors import check_whole
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.assembly import ContextMap


def fit_fixed(training: Training, *, order: int, min_count: int = 1) -> Fitted:
    check_whole("min_count", min_count, 1)
    context_map = pruned_map(training.tree, order, min_count)
    if min_count == 1:
        return Fitted(context_map, held_out=training.held_out_order(order))
    n = training.tree.levels[order].n
    kept = int((n >= min_count).sum())
    return Fitted(
        context_map,
        {"min_count": min_count, "kept_transitions": kept, "pruned_transitions": len(n) - kept},
        [f"Kept the {kept:,} of {len(n):,} order-{order} transitions that were seen at least {min_count:,} times."],
        training.held_out(lambda tree: pruned_map(tree, order, min_count)),
    )


def pruned_map(tree: ContextTree, order: int, min_count: int) -> ContextMap:
    """The contexts that keep a transition, and every single state, so that none follows the links of others."""
    kept = {
        k: (np.bincount(level.context[level.n >= min_count], minlength=level.contexts) > 0) | (k <= 1)
        for k, level in enumerate(tree.levels[: order + 1])
    }
    return ContextMap(tree, kept, min_count=min_count)
