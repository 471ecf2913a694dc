"""A class for each shorter context, which serves the histories that the log never showed in full.

With distributions of their own, the shorter contexts would outnumber the classes many times over.
"""

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.arrays import Ints, group, run_starts
from trailchain.engine.counts.tree import ContextTree, Level

CANDIDATES = 8


def classes_by_order(tree: ContextTree, order: int, classes: Ints) -> dict[int, Ints]:
    top = tree.levels[order]
    pooled = csr_array((top.n.astype(np.float64), (classes[top.context], top.next)))
    result = {order: classes}
    suffix: Ints = np.arange(top.contexts)
    steps = top.support
    for shorter in range(order - 1, 0, -1):
        suffix = tree.levels[shorter + 1].parent[suffix]
        pairs = group(suffix, classes)
        suffix, classes, steps = suffix[pairs.first_row], classes[pairs.first_row], pairs.total(steps)
        result[shorter] = _best_fitting(tree.levels[shorter], _commonest(suffix, classes, steps), pooled)
    return result


def _commonest(context: Ints, classes: Ints, steps: Ints) -> Ints:
    """A row for each rank: the class that serves most of each context's steps, the next, and so on."""
    ranked = classes[np.lexsort((-steps, context))]
    first = np.flatnonzero(run_starts(context))
    last = np.append(first[1:], len(context)) - 1
    candidates: Ints = ranked[np.minimum(first + np.arange(CANDIDATES)[:, None], last)]
    return candidates


def _best_fitting(level: Level, candidates: Ints, pooled: csr_array) -> Ints:
    """The candidate under which each context's steps are likeliest, after one step's worth of smoothing."""
    overall, support = pooled.sum(axis=0) / pooled.sum(), pooled.sum(axis=1)
    fits = []
    for candidate in candidates:
        serving = candidate[level.context]
        probability = (pooled[serving, level.next] + overall[level.next]) / (support[serving] + 1)
        fits.append(np.bincount(level.context, level.n * np.log(probability)))
    best: Ints = candidates[np.argmax(fits, axis=0), np.arange(level.contexts)]
    return best
