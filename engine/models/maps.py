"""What a fitter decides: which contexts a model keeps, and which of them share a distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from trailchain.engine.arrays import Bools, Ints, totals
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree, Level

ALONE = -1


@dataclass(frozen=True)
class ContextMap:
    """`kept[k]` marks contexts of `tree.levels[k]`; an order that is left out has none marked.

    The suffixes of a kept context are kept with it. `pools[k]` numbers each context's pool, or is ALONE. Kept
    contexts of one pool, of any orders, share a distribution made of the steps that they serve. A context that is
    padded with resets stands for the one that begins at the trail's start, and the longest one kept decides its pool.
    Transitions seen fewer than `min_count` times are dropped, and their mass backs off.
    """

    tree: ContextTree
    kept: Mapping[int, Bools]
    pools: Mapping[int, Ints] = field(default_factory=dict)
    min_count: int = 1

    @classmethod
    def of_order(cls, tree: ContextTree, order: int, pools: Ints | None = None) -> "ContextMap":
        """Every context of one order."""
        return cls(
            tree, {order: np.ones(tree.levels[order].contexts, np.bool_)}, {} if pools is None else {order: pools}
        )


@dataclass(frozen=True)
class Layer:
    """One order of a map, with suffixes filled in and padding taken out."""

    level: Level
    kept: Bools
    pool: Ints
    inner: Bools  # has a longer context that is kept
    served: Ints  # for each transition, the steps whose longest match is its context


def layers_of(context_map: ContextMap) -> list[Layer]:
    """A layer for each order from 0, up to at least 1."""
    levels = context_map.tree.levels[: max(1, *context_map.kept, 1) + 1]
    kept = [np.array(context_map.kept.get(k, np.zeros(level.contexts)), np.bool_) for k, level in enumerate(levels)]
    pools = [np.where(kept[k], context_map.pools.get(k, ALONE), ALONE) for k in range(len(levels))]
    kept[0][0], pools[0][0] = True, ALONE
    for k in range(len(levels) - 1, 0, -1):
        parent = levels[k].parent
        kept[k - 1][parent[kept[k]]] = True
        if k > 1:
            padded = kept[k] & (levels[k - 1].state[parent] == RESET)
            pools[k - 1][parent[padded]] = pools[k][padded]
            kept[k][padded], pools[k][padded] = False, ALONE
    return [_layer(k, levels, kept, pools[k]) for k in range(len(levels))]


def _layer(order: int, levels: Sequence[Level], kept: Sequence[Bools], pool: Ints) -> Layer:
    level = levels[order]
    inner = np.zeros(level.contexts, np.bool_)
    served = level.n * kept[order][level.context]
    if order + 1 < len(levels):
        longer, longer_kept = levels[order + 1], kept[order + 1]
        inner[longer.parent[longer_kept]] = True
        served -= totals(longer.shorter, longer.n * longer_kept[longer.context], len(served))
    return Layer(level, kept[order], pool, inner, served)
