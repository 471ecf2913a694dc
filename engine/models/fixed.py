"""The chain of one fixed order."""

import numpy as np

from trailchain.engine.errors import TrailchainError
from trailchain.engine.models.maps import ContextMap
from trailchain.engine.models.training import Fitted, Training


def fit_fixed(training: Training, *, order: int, min_count: int = 1) -> Fitted:
    if min_count < 1:
        raise TrailchainError(f"--min-count must be at least 1, not {min_count}.")
    tree = training.tree
    if min_count == 1:
        return Fitted(ContextMap.of_order(tree, order))
    # Every state stays a context, so that none is left to follow links of other states.
    kept = {
        k: np.bincount(level.context[level.n >= min_count], minlength=level.contexts) >= (k > 1)
        for k, level in enumerate(tree.levels[: order + 1])
    }
    before, after = len(tree.levels[order].n), int((tree.levels[order].n >= min_count).sum())
    return Fitted(
        ContextMap(tree, kept, min_count=min_count),
        {"min_count": min_count, "kept_transitions": after, "pruned_transitions": before - after},
        [f"Kept the {after:,} of {before:,} order-{order} transitions that were seen at least {min_count:,} times."],
    )
