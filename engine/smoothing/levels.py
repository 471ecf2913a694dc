"""Smoothing applied to the levels of a context tree."""

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.smoothing.formula import Smoothing, root


def at_start(tree: ContextTree, order: int) -> Bools:
    """The contexts that begin with a trail's start, padded ones included."""
    return np.asarray((tree.levels[order].state == RESET) & (order > 0))


def continuation_sums(tree: ContextTree, order: int) -> tuple[Floats, Floats]:
    """For each transition, the sums of 1 and of √n over the contexts one step longer."""
    longer, size = tree.levels[order + 1], len(tree.levels[order].n)
    contexts = np.bincount(longer.shorter, minlength=size).astype(np.float64)
    return contexts, np.asarray(np.bincount(longer.shorter, root(longer.n), size), np.float64)


def continuation_counts(tree: ContextTree, order: int, smoothing: Smoothing) -> Floats:
    """For each transition below the tree's top order, the count that longer contexts back off to."""
    return smoothing[order].blend.count(*continuation_sums(tree, order), tree.levels[order].n.astype(np.float64))


def smooth_level(tree: ContextTree, order: int, smoothing: Smoothing, *, top: bool) -> tuple[Floats, Floats]:
    """A probability for each transition and a back-off weight for each context.

    A context padded past the trail's start adds nothing to its parent, so its weight is 1.
    """
    level, parameters = tree.levels[order], smoothing[order]
    if top:
        own, weight = parameters.top.smooth(level.context, level.n, level.contexts)
    else:
        counts = continuation_counts(tree, order, smoothing)
        own, weight = parameters.backoff.smooth(level.context, counts, level.contexts)
    if order:
        started, padded = at_start(tree, order), at_start(tree, order - 1)[level.parent]
        rows = np.flatnonzero(started[level.context])
        own[rows], start_weight = parameters.start.smooth(level.context[rows], level.n[rows], level.contexts)
        weight[started] = start_weight[started]
        own[padded[level.context]], weight[padded] = 0, 1
    return own, weight
