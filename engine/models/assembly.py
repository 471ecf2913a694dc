"""Builds a model's contexts and distributions from what a fitter decides: the contexts to keep and to pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, join_columns, numbered, pair_keys, search, totals
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.models.contexts import NONE, Contexts
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.estimates import Estimate, Estimator

ALONE = -1


@dataclass(frozen=True)
class ContextMap:
    """A fitter's decision: which contexts of a tree the model keeps, and which of them share a distribution.

    `kept[k]` marks contexts of `tree.levels[k]`; an order that is left out has none marked. The suffixes of a kept
    context are kept with it. `pools[k]` numbers each context's pool, or is ALONE. Kept contexts of one pool, of any
    orders, share a distribution made of the steps that they serve. A context that is padded with resets stands for
    the one that begins at the trail's start, and the longest one kept decides its pool. Transitions seen fewer than
    `min_count` times are dropped, and their mass backs off. A smoothed pool keeps only its share `trust` of what its
    own steps earn, and the rest backs off too.
    """

    tree: ContextTree
    kept: Mapping[int, Bools]
    pools: Mapping[int, Ints] = field(default_factory=dict)
    min_count: int = 1
    trust: Floats | None = None

    @classmethod
    def of_order(cls, tree: ContextTree, order: int) -> "ContextMap":
        """Every context of one order."""
        return cls(tree, {order: np.ones(tree.levels[order].contexts, np.bool_)})


@dataclass(frozen=True)
class _Layer:
    """One order of a map, with suffixes filled in and padding taken out."""

    level: Level
    kept: Bools
    pool: Ints
    inner: Bools  # has a longer context that is kept
    served: Ints  # for each transition, the steps whose longest match is its context


def _layers(context_map: ContextMap) -> list[_Layer]:
    """A layer for each order from 0, up to at least 1."""
    levels = context_map.tree.levels[: max([1, *context_map.kept]) + 1]
    kept = [np.array(context_map.kept.get(k, np.zeros(level.contexts)), np.bool_) for k, level in enumerate(levels)]
    pools = [np.where(kept[k], context_map.pools.get(k, ALONE), ALONE) for k in range(len(levels))]
    kept[0][0], pools[0][0] = True, ALONE
    for k in range(len(levels) - 1, 0, -1):
        parent = levels[k].parent
        kept[k - 1][parent[kept[k]]] = True
        padded = kept[k] & context_map.tree.padded(k)
        pools[k - 1][parent[padded]] = pools[k][padded]
        kept[k][padded], pools[k][padded] = False, ALONE
    return [_layer(k, levels, kept, pools[k]) for k in range(len(levels))]


def _layer(order: int, levels: Sequence[Level], kept: Sequence[Bools], pool: Ints) -> _Layer:
    level = levels[order]
    inner = np.zeros(level.contexts, np.bool_)
    served = level.n * kept[order][level.context]
    if order + 1 < len(levels):
        longer, longer_kept = levels[order + 1], kept[order + 1]
        inner[longer.parent[longer_kept]] = True
        served -= totals(longer.shorter, longer.n * longer_kept[longer.context], len(served))
    return _Layer(level, kept[order], pool, inner, served)


def build(context_map: ContextMap, width: int, estimator: Estimator) -> tuple[Contexts, Distributions]:
    """The model that a map gives. `width` counts the states, the reset state and a slot for states never seen."""
    layers = _layers(context_map)
    builder = _Builder(width, context_map.min_count)
    fallback: list[Ints] = []  # for each context, the distribution that longer ones back off to
    overall: list[Ints] = []
    for order, layer in enumerate(layers):
        parent = fallback[-1][layer.level.parent] if order else np.full(1, NONE)
        overall.append(_add_own(builder, layer, parent, estimator.of_level(context_map.tree, order, layer.inner)))
        fallback.append(np.where(overall[-1] == NONE, parent, overall[-1]))
    if context_map.pools:
        pooled = _add_pools(builder, layers, fallback, estimator, context_map.trust)
        overall = [np.where(own == NONE, shared, own) for own, shared in zip(overall, pooled, strict=True)]
    matching = list(overall)
    if context_map.min_count == 1:
        matching = [_add_remainders(builder, k, layer, overall[k], estimator) for k, layer in enumerate(layers)]
    return _contexts(layers, matching, overall, width), builder.finished()


class _Builder:
    """Distributions in the making. Each batch backs off to earlier ones."""

    def __init__(self, width: int, min_count: int) -> None:
        self.width, self.min_count = width, min_count
        self.batches: list[Distributions] = []
        self.size = 0

    def add(self, parent: Ints, member: Ints, following: Ints, n: Ints, estimate: Estimate) -> Ints:
        """Adds a distribution for each of `parent`, from transitions sorted by (member, following). Gives their ids."""
        weight, backoff = estimate
        support = totals(member, n, len(parent))
        if self.min_count > 1:
            often = n >= self.min_count
            backoff = backoff + np.bincount(member[~often], weight[~often], len(parent))
            member, following, n, weight = member[often], following[often], n[often], weight[often]
        parent = np.where(backoff > 0, parent, NONE)
        shorter, inherited = self._inherited(parent[member], following)
        probability = weight + backoff[member] * inherited
        columns = (member + self.size).astype(np.int32), following.astype(np.int32), n, probability, shorter
        self.batches.append(Distributions(parent.astype(np.int32), backoff, support, *columns, self.width))
        self.size += len(parent)
        return np.arange(self.size - len(parent), self.size)

    def _inherited(self, parent: Ints, following: Ints) -> tuple[Ints, Floats]:
        """Each parent's transition to the state, and its probability."""
        shorter, probability = np.full(len(parent), NONE, np.int32), np.full(len(parent), 1 / self.width)
        first = transitions = 0
        for batch in self.batches:
            rows = np.flatnonzero((parent >= first) & (parent < first + len(batch)))
            if len(rows):
                transition = search(batch.keys, pair_keys(parent[rows], following[rows], self.width))
                shorter[rows], probability[rows] = transitions + transition, batch.probability[transition]
            first, transitions = first + len(batch), transitions + len(batch.n)
        return shorter, probability

    def finished(self) -> Distributions:
        names = ("parent", "backoff", "support", "distribution", "next", "n", "probability", "shorter")
        columns = {name: np.concatenate([getattr(batch, name) for batch in self.batches]) for name in names}
        return Distributions(**columns, width=self.width)


def _add_own(builder: _Builder, layer: _Layer, parent: Ints, estimate: Estimate) -> Ints:
    """A distribution of all the steps after each kept context that is in no pool. NONE marks the other contexts."""
    level, chosen = layer.level, layer.kept & (layer.pool == ALONE)
    weight, backoff = estimate
    rows = chosen[level.context]
    ids = np.full(level.contexts, NONE)
    member = numbered(chosen)[level.context[rows]]
    ids[chosen] = builder.add(parent[chosen], member, level.next[rows], level.n[rows], (weight[rows], backoff[chosen]))
    return ids


def _add_remainders(builder: _Builder, order: int, layer: _Layer, overall: Ints, estimator: Estimator) -> Ints:
    """A distribution of the steps that a context's kept longer ones leave to it, as if they were one more of those.

    The empty context is the exception: what it serves, it serves with the counts of the whole log.
    """
    level = layer.level
    chosen = layer.inner & (layer.pool == ALONE) & (totals(level.context, layer.served, level.contexts) > 0)
    if not chosen.any():
        return overall
    n, parent = (layer.served, overall[chosen]) if order else (level.n, np.full(1, NONE))
    rows = chosen[level.context] & (n > 0)
    member = numbered(chosen)[level.context[rows]]
    ids = overall.copy()
    estimate = estimator.of_counts(order + 1 if order else 0, member, n[rows])
    ids[chosen] = builder.add(parent, member, level.next[rows], n[rows], estimate)
    return ids


def _add_pools(
    builder: _Builder, layers: Sequence[_Layer], fallback: Sequence[Ints], estimator: Estimator, trust: Floats | None
) -> list[Ints]:
    """A distribution for each pool, of the steps that its contexts serve. Gives each context's, or NONE."""
    rows = [(layer.pool[layer.level.context] != ALONE) & (layer.served > 0) for layer in layers]
    pool, following, n = join_columns(
        (layer.pool[layer.level.context[row]], layer.level.next[row], layer.served[row])
        for layer, row in zip(layers, rows, strict=True)
    )
    cells = group(pool, following)
    pool, following, n = pool[cells.first_row], following[cells.first_row], cells.total(n)
    pools = 1 + max(int(layer.pool.max()) for layer in layers)
    longest = np.full(pools, NONE)
    for order, layer in enumerate(layers):
        longest[layer.pool[layer.pool != ALONE]] = order
    if (np.bincount(pool, minlength=pools)[longest != NONE] == 0).any():
        raise ValueError("Every pool must serve some step.")
    parent = _common_fallback(layers, fallback, pools)
    ids = np.full(pools + 1, NONE)  # the spare place is ALONE's
    for order in np.unique(longest[longest != NONE]).tolist():
        chosen = longest == order
        cell = chosen[pool]
        member = numbered(chosen)[pool[cell]]
        estimate = estimator.of_counts(order, member, n[cell])
        if trust is not None and estimator.smoothing:
            estimate = estimate[0] * trust[pool[cell]], 1 - (1 - estimate[1]) * trust[chosen]
        ids[:-1][chosen] = builder.add(parent[chosen], member, following[cell], n[cell], estimate)
    return [ids[layer.pool] for layer in layers]


def _common_fallback(layers: Sequence[_Layer], fallback: Sequence[Ints], pools: int) -> Ints:
    """What each pool backs off to: the longest suffix that its contexts share, short of any of them.

    Contexts are sorted by suffix, so a suffix that the first and the last share is shared by all.
    """
    parent = np.full(pools, NONE)
    first, last = np.full(pools, np.iinfo(np.int64).max), np.full(pools, NONE)
    for order in range(len(layers) - 1, 0, -1):
        layer = layers[order]
        members = np.flatnonzero(layer.pool != ALONE)
        np.minimum.at(first, layer.pool[members], members)
        np.maximum.at(last, layer.pool[members], members)
        parent[layer.pool[members]] = NONE
        seen = np.flatnonzero(last != NONE)
        first[seen], last[seen] = layer.level.parent[first[seen]], layer.level.parent[last[seen]]
        met = seen[(first[seen] == last[seen]) & (parent[seen] == NONE)]
        parent[met] = fallback[order - 1][first[met]]
    return parent


def _contexts(layers: Sequence[_Layer], matching: Sequence[Ints], overall: Sequence[Ints], width: int) -> Contexts:
    parts = []
    ids, size = np.full(1, NONE), 0
    for layer, distribution, whole in zip(layers, matching, overall, strict=True):
        level, kept = layer.level, layer.kept
        parts.append(
            [column[kept].astype(np.int32) for column in (ids[level.parent], level.state, distribution, whole)]
        )
        ids, size = numbered(kept) + size, size + int(kept.sum())
    parent, state, distribution, whole = join_columns(parts)
    return Contexts(parent, state, distribution, whole, width)
