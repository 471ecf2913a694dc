"""Clusters of sparse count vectors, in which every member's probabilities are within γ of the pooled ones.

All clusters are worked on at once. Inaccurate ones split until none is left; then neighbours join wherever the
result is still accurate. Nothing is random.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Groups, Ints, first_largest, group, run_starts, sort_order

ROUNDING = 1e-14  # 0.6 − 0.5 must be within 0.1
MOST_SPLITS = 64
MOST_SWEEPS = 10
WORTH_A_SWEEP = 0.01  # the share of the clusters that a sweep must save for another to follow
RESOLUTION = 2**16  # of probabilities as sort keys


@dataclass(frozen=True)
class Vectors:
    """Each member's counts, sorted by member. Members are numbered from 0 and none is empty."""

    member: Ints
    next: Ints
    n: Ints

    @cached_property
    def support(self) -> Floats:
        return np.asarray(np.bincount(self.member, self.n), np.float64)

    @cached_property
    def probability(self) -> Floats:
        return self.n / self.support[self.member]

    def of(self, chosen: Bools) -> "Vectors":
        rows = np.flatnonzero(chosen[self.member])
        return Vectors((np.cumsum(chosen) - 1)[self.member[rows]], self.next[rows], self.n[rows])


@dataclass(frozen=True)
class Pools:
    """Clusters, numbered from 0, with a cell for each next state of each. `low` and `high` span its members."""

    pooled: Vectors
    low: Floats
    high: Floats
    cell_of_row: Ints

    @classmethod
    def of(cls, vectors: Vectors, cluster: Ints, spans: "Pools | None" = None) -> "Pools":
        """Pools the members. If they are clusters themselves, `spans` holds the range of their own members."""
        of_row = cluster[vectors.member]
        cells = group(of_row, vectors.next)
        pooled = Vectors(of_row[cells.first_row], vectors.next[cells.first_row], cells.total(vectors.n))
        low, high = np.ones(len(cells)), np.zeros(len(cells))
        np.minimum.at(low, cells.of_row, spans.low if spans else vectors.probability)
        np.maximum.at(high, cells.of_row, spans.high if spans else vectors.probability)
        low[np.bincount(cells.of_row) < np.bincount(cluster)[pooled.member]] = 0
        return cls(pooled, low, high, cells.of_row)

    def inaccurate(self, gamma: float) -> Bools:
        """Marks the clusters in which some member's probability is more than γ from the pooled one."""
        probability = self.pooled.probability
        far = np.maximum(self.high - probability, probability - self.low) > gamma + ROUNDING
        return np.bincount(self.pooled.member, far) > 0


def cluster(vectors: Vectors, family: Ints, start: Ints, gamma: float) -> Ints:
    """Each member's cluster, numbered from 0, working from the clusters `start`. Families are never mixed."""
    clusters = _split(vectors, group(start).of_row, gamma)
    owner = np.empty(clusters.max() + 1, np.int64)
    owner[clusters] = family
    return _joined(Pools.of(vectors, clusters), owner, gamma)[clusters]


def _split(vectors: Vectors, clusters: Ints, gamma: float) -> Ints:
    """Splits inaccurate clusters until none is left. After MOST_SPLITS rounds, the rest become single members."""
    result, members = clusters.copy(), np.arange(len(clusters))
    for _ in range(MOST_SPLITS):
        pools = Pools.of(vectors, clusters)
        going = pools.inaccurate(gamma)[clusters]
        if not going.any():
            return group(result).of_row
        clusters = group(clusters[going], _deviations(vectors, clusters, pools, gamma)[going]).of_row
        vectors, members = vectors.of(going), members[going]
        result[members] = result.max() + 1 + clusters
    result[members] = result.max() + 1 + np.arange(len(members))
    return group(result).of_row


def _deviations(vectors: Vectors, clusters: Ints, pools: Pools, gamma: float) -> Ints:
    """A number that members share if they stray from their pool in the same way.

    That is the state that they overrate most, or else whether they lack the state that their cluster's members lack
    most. A pool is its members' mean, so those of an inaccurate cluster cannot all stray alike.
    """
    limit, pooled = gamma + ROUNDING, pools.pooled.probability
    excess = vectors.probability - pooled[pools.cell_of_row]
    worst = first_largest(vectors.member, excess)
    lacked = first_largest(pools.pooled.member, pooled - pools.low)[clusters]
    own = np.bincount(vectors.member, vectors.probability * (pools.cell_of_row == lacked[vectors.member]))
    lacks = pooled[lacked] - own > limit
    return np.where(excess[worst] > limit, 2 + vectors.next[worst], lacks)  # 0 and 1 are taken by `lacks`


def _joined(pools: Pools, family: Ints, gamma: float) -> Ints:
    """Lines up each family's clusters in one way after another, and joins the neighbours that can be joined."""
    result: Ints = np.arange(len(family))
    for _ in range(MOST_SWEEPS):
        before = len(family)
        for sort_keys, parity in product((_by_top_two, _by_top, _by_top_pair), (0, 1)):
            line = sort_order([family, *sort_keys(pools.pooled)])
            joined = _neighbours_joined(pools, family, line, parity, gamma)
            pools = Pools.of(pools.pooled, joined.of_row, pools)
            family, result = family[joined.first_row], joined.of_row[result]
        if len(family) >= before * (1 - WORTH_A_SWEEP):
            break
    return result


def _neighbours_joined(pools: Pools, family: Ints, line: Ints, parity: int, gamma: float) -> Groups:
    """Pairs each cluster at an odd place in the line, or each at an even one, with the one before it."""
    second = np.flatnonzero(~run_starts(family[line]))
    second = second[second % 2 == parity]
    pair = np.arange(len(family))
    pair[line[second]] = line[second - 1]
    trial = group(pair).of_row
    refused = Pools.of(pools.pooled, trial, pools).inaccurate(gamma)[trial]
    return group(trial, np.where(refused, np.arange(len(trial)), 0))  # a refused pair stays two clusters


def _by_top(vectors: Vectors) -> list[Ints]:
    """Sort keys: each vector's likeliest state, and its probability."""
    top = first_largest(vectors.member, vectors.probability)
    return [vectors.next[top], (vectors.probability[top] * RESOLUTION).astype(np.int64)]


def _by_top_two(vectors: Vectors) -> list[Ints]:
    """Sort keys: each vector's likeliest state, its second likeliest, and the probability of the first."""
    first, share = _by_top(vectors)
    rest = vectors.probability * (vectors.next != first[vectors.member])
    return [first, vectors.next[first_largest(vectors.member, rest)], share]


def _by_top_pair(vectors: Vectors) -> list[Ints]:
    """Like `_by_top_two`, whichever of the two states leads."""
    first, second, share = _by_top_two(vectors)
    return [np.minimum(first, second), np.maximum(first, second), share]
