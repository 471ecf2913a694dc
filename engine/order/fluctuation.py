"""Peres and Shields's fluctuation: D_k = max |n(v,x) − n(v)·P(x|s)| over histories v that extend a k-history s."""

from collections.abc import Sequence

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, owners, sort_order, spans
from trailchain.engine.counts.tree import ContextTree, Level


class Fluctuations:
    """The largest fluctuation so far at each order below the top.

    No cell of v is off by more than n(v), so what earlier blocks found rules out nearly all contexts of later ones.
    Threads may share it: the maximum is the same whichever bound each of them happens to see.
    """

    def __init__(self, successors: Ints, max_order: int) -> None:
        """`successors` has the whole log's steps to each state, since a block's own order 0 is only a part."""
        states, root = np.arange(len(successors)), np.zeros(1, np.int64)
        self._order_zero = Level(root, root, np.zeros_like(states), states, successors, states)
        self._found: list[list[float]] = [[0.0] for _ in range(max_order)]

    def largest(self) -> list[float]:
        return [max(found) for found in self._found]

    def add(self, tree: ContextTree) -> None:
        levels = [self._order_zero, *tree.levels[1:]]
        for order, found in enumerate(self._found):
            largest = known = max(found)
            for longer in range(order + 1, len(levels)):
                contexts = np.flatnonzero(levels[longer].support > largest)
                if not len(contexts):
                    break
                largest = _largest(levels[order : longer + 1], contexts, largest, order)
            if largest > known:
                found.append(largest)


def _largest(levels: Sequence[Level], contexts: Ints, largest: float, order: int) -> float:
    """Raises `largest` to the largest fluctuation of these contexts of the last level against the first level."""
    base, level = levels[0], levels[-1]
    owner, seen = level.transitions_of(contexts)
    support, shorter, suffix = level.support[contexts], seen, contexts
    for step in levels[:0:-1]:
        shorter, suffix = step.shorter[shorter], step.parent[suffix]
    if not order:
        shorter = level.next[seen]
    scale = support / base.support[suffix]
    expected = scale[owner] * base.n[shorter]
    largest = max(largest, float(np.abs(level.n[seen] - expected).max()))

    # A state that never follows v is off by all that is expected of it. If v has t successors that are expected
    # more often than the largest fluctuation, only the suffix's t + 1 commonest can hide such a state.
    large = np.flatnonzero(expected > largest)
    asker, option = _commonest(base, suffix, np.bincount(owner[large], minlength=len(contexts)) + 1, scale, largest)
    missing = ~np.isin(asker * len(base.n) + option, owner[large] * len(base.n) + shorter[large])
    return float((scale[asker] * base.n[option])[missing].max(initial=largest))


def _commonest(level: Level, contexts: Ints, most: Ints, scale: Floats, above: float) -> tuple[Ints, Ints]:
    """Up to `most` of each context's commonest transitions, of those whose scaled count is `above`."""
    options = np.flatnonzero(level.n * scale.max() > above)
    options = options[sort_order([level.context[options], level.n.max() - level.n[options]])]
    context = level.context[options]
    first = np.searchsorted(context, contexts)
    sizes = np.minimum(np.searchsorted(context, contexts, "right") - first, most)
    asker, option = owners(sizes), options[spans(first, sizes)]
    kept = scale[asker] * level.n[option] > above
    return asker[kept], option[kept]


def sharpest_drop(fluctuations: Sequence[float]) -> int | None:
    """The k with the largest D_(k−1)/D_k. It needs D_1, and so counts of order 2."""
    if len(fluctuations) < 2:
        return None
    sizes = np.maximum(fluctuations, 1e-6)  # rounding aside, a deterministic chain's are 0
    return int(np.argmax(sizes[:-1] / sizes[1:])) + 1
