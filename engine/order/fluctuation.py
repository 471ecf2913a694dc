"""Peres and Shields's fluctuation: D_k = max |n(v,x) − n(v)·P(x|s)| over histories v that extend a k-history s."""

from collections.abc import Sequence

import numpy as np

from trailchain.engine.arrays import Floats, Ints, sort_order
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.smoothing.folds import spans


class Fluctuations:
    """The largest fluctuation so far at each order below the top.

    No cell of v is off by more than n(v), so what earlier blocks found rules out nearly all contexts of later ones.
    Threads may share it: the maximum is the same whichever bound each of them happens to see.
    """

    def __init__(self, shares: Floats, max_order: int) -> None:
        """`shares` is the whole log's order-0 distribution."""
        self._shares = shares
        self._likeliest = np.argsort(-shares, kind="stable")
        self._found: list[list[float]] = [[0.0] for _ in range(max_order)]

    def largest(self) -> list[float]:
        return [max(found) for found in self._found]

    def add(self, tree: ContextTree) -> None:
        for order, found in enumerate(self._found):
            largest = known = max(found)
            for longer in range(order + 1, len(tree.levels)):
                contexts = np.flatnonzero(tree.levels[longer].support > largest)
                if not len(contexts):
                    break
                largest = self._largest(tree.levels[order : longer + 1], contexts, largest, order)
            if largest > known:
                found.append(largest)

    def _largest(self, levels: Sequence[Level], contexts: Ints, largest: float, order: int) -> float:
        base, level = levels[0], levels[-1]
        owner, seen = _transitions(level, contexts)
        support, shorter, suffix = level.support[contexts], seen, contexts
        for step in levels[:0:-1]:
            shorter, suffix = step.shorter[shorter], step.parent[suffix]
        p = base.n[shorter] / base.support[suffix[owner]] if order else self._shares[level.next[seen]]
        largest = max(largest, float(np.abs(level.n[seen] - support[owner] * p).max()))

        # Of the states that never follow v, the likeliest is among the first t + 1 that follow its suffix.
        wanted = np.bincount(owner) + 1
        shares: Floats
        if order:
            bases, suffix = np.unique(suffix, return_inverse=True)
            of_base, options = _transitions(base, bases)
            options = options[sort_order([of_base, base.n.max() - base.n[options]])]
            states, shares = base.next[options], base.n[options] / base.support[bases[of_base]]
            sizes = np.bincount(of_base)
            first, wanted = (np.cumsum(sizes) - sizes)[suffix], np.minimum(wanted, sizes[suffix])
        else:
            states = self._likeliest[: wanted.max()]
            shares, first, wanted = self._shares[states], np.zeros_like(wanted), np.minimum(wanted, len(states))
        asker, option = spans(first, wanted)
        expected = support[asker] * shares[option]
        large = np.flatnonzero(expected > largest)
        width = len(self._shares)
        missing = ~np.isin(asker[large] * width + states[option[large]], owner * width + level.next[seen])
        return float(expected[large[missing]].max(initial=largest))


def _transitions(level: Level, contexts: Ints) -> tuple[Ints, Ints]:
    first = np.searchsorted(level.context, contexts)
    return spans(first, np.searchsorted(level.context, contexts, "right") - first)


def sharpest_drop(fluctuations: Sequence[float]) -> int | None:
    """The k with the largest D_(k−1)/D_k. It needs D_1, and so counts of order 2."""
    if len(fluctuations) < 2:
        return None
    sizes = np.maximum(fluctuations, 1e-6)  # rounding aside, a deterministic chain's are 0
    return int(np.argmax(sizes[:-1] / sizes[1:])) + 1
