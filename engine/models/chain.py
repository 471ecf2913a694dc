"""A model as a first-order chain over its contexts, on observed transitions only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, group, join_columns, owners, spans, sums_by
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.contexts import Contexts
from trailchain.engine.models.distributions import Distributions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

START = 0
MOST_LINKS = 100_000_000


@dataclass(frozen=True)
class Chain:
    """A first-order chain whose nodes are as much of a history as the model needs, now or later.

    Node START is a trail's start, and a link whose `next` is the reset state leads back to it. Node i's links are
    `starts[i]:starts[i + 1]`, sorted by `next`. Their probabilities are unsmoothed and sum to 1. No trail is empty.
    """

    nodes: Contexts  # node i is context i + 1 of this tree, as no node is the empty history
    entry: Ints  # for each state, the node of a visit whose earlier history is unknown
    starts: Ints
    next: Ints
    target: Ints
    probability: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def state(self) -> Ints:
        """Each node's current state."""
        return self.nodes.current_states[1:]

    @cached_property
    def source(self) -> Ints:
        """The node that each link leaves."""
        return owners(np.diff(self.starts))

    def history(self, node: int) -> list[int]:
        """A node's states, oldest first. They begin with the reset state if they reach the trail's start."""
        states, context = [], node + 1
        while context:
            states.append(int(self.nodes.state[context]))
            context = int(self.nodes.parent[context])
        return [state for state in states if state != self.nodes.width - 1]

    def matrix(self) -> "csr_array":
        """The transition matrix, nodes by nodes."""
        from scipy.sparse import csr_array

        return csr_array((self.probability, self.target, self.starts), shape=(len(self), len(self)))


def chain_of(contexts: Contexts, distributions: Distributions) -> Chain:
    nodes = _closed(contexts)
    distribution = nodes.distribution[1:]
    sizes = np.diff(distributions.starts)[distribution]
    if sizes.sum() > MOST_LINKS:
        raise TrailchainError(
            f"This model's chain has {sizes.sum():,} links; the limit is {MOST_LINKS:,}. "
            "Fit a lower order, or group the states with --top-states."
        )
    transition = spans(distributions.starts[distribution], sizes)
    source = owners(sizes)
    following, counts = distributions.next[transition], distributions.n[transition].astype(np.float64)
    real = (source != START) | (following != RESET)
    source, following, n = _ending_dead_ends(source[real], following[real], counts[real], len(sizes))
    starts = np.searchsorted(source, np.arange(len(sizes) + 1))
    states = np.arange(nodes.width - 1)
    entry = nodes.match([states, np.full(len(states), nodes.width - 1)], len(states)) - 1
    target = _targets(nodes, source + 1, following) - 1
    return Chain(nodes, entry, starts, following, target, n / sums_by(source, n)[source])


def _ending_dead_ends(source: Ints, following: Ints, n: Floats, nodes: int) -> tuple[Ints, Ints, Floats]:
    """Adds a link to the trail's end from each node that has no link, as count pruning can leave."""
    dead = np.flatnonzero(np.bincount(source, minlength=nodes) == 0)
    place = np.searchsorted(source, dead)
    return np.insert(source, place, dead), np.insert(following, place, RESET), np.insert(n, place, 1)


def _closed(contexts: Contexts) -> Contexts:
    """Adds every state, and every context less its latest states: a longer context will need those later.

    Where a context's `overall` counts are not those of its distribution, it also gets a child that begins with the
    unseen slot, for walks that begin there with no earlier history.
    """
    unknown, levels = contexts.width - 1, contexts.level_starts
    wanted: list[list[Ints]] = []
    for length in range(contexts.order + 1, 1, -1):
        own = np.arange(levels[length], levels[min(length + 1, len(levels) - 1)])
        shorter = np.arange(levels[length - 1], levels[length])
        split = shorter[contexts.overall[shorter] != contexts.distribution[shorter]]
        parts = [
            contexts.histories(own, length),
            [*contexts.histories(split, length - 1), np.full(len(split), unknown)],
            *([wanted[0][1:]] if wanted else []),
        ]
        columns = join_columns(parts)
        distinct = group(*columns).first_row
        wanted.insert(0, [column[distinct] for column in columns])
    return _tree_of([[np.arange(unknown)], *wanted], contexts)


def _tree_of(histories: Sequence[Sequence[Ints]], contexts: Contexts) -> Contexts:
    """The sorted histories of each length as a tree, each with the distribution that serves it."""
    levels = [(contexts.parent[:1], contexts.state[:1], contexts.distribution[:1], contexts.overall[:1])]
    nodes = Contexts(*levels[0], contexts.width)
    for columns in histories:
        size = len(columns[0])
        matched = contexts.match(columns, size)
        fresh = columns[-1] == contexts.width - 1
        whole = fresh & (matched >= contexts.level_starts[min(len(columns) - 1, contexts.order + 1)])
        distribution = np.where(whole, contexts.overall[matched], contexts.distribution[matched])
        levels.append((nodes.match(columns[:-1], size), columns[-1], distribution, distribution))
        parent, state, distribution, overall = join_columns(levels)
        nodes = Contexts(parent, state, distribution, overall, contexts.width)
    return nodes


def _targets(nodes: Contexts, source: Ints, following: Ints) -> Ints:
    """The longest node that ends each source's history once `following` is added to it."""
    target = following.astype(np.int64) + 1  # the node of the next state alone
    bounds = np.searchsorted(source, nodes.level_starts)
    for length in range(1, nodes.order + 1):
        links = slice(bounds[length], bounds[length + 1])
        target[links] = nodes.lengthen(target[links], nodes.histories(source[links], length)[: nodes.order - 1])
    return target
