"""Where each state stands in each distribution's list of all states, likeliest first, counted from 0.

Of equally likely states, those that the distribution lists come first, by number; the others keep their order
under the parent. The others are never looked at one by one, so the cost does not grow with the number of states.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.arrays import Floats, Ints
from trailchain.engine.models.contexts import NONE
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.lookups import pair_keys, search, spans


@dataclass(frozen=True)
class Ranking:
    table: Distributions
    rank: Ints  # of each transition

    @cached_property
    def _by_parent_rank(self) -> Ints:
        return _parent_rank_keys(self.table, self.rank, slice(None))

    @cached_property
    def _by_unlisted_ahead(self) -> Ints:
        """Sorted keys of (distribution, how many unlisted states are ahead of the transition)."""
        table = self.table
        keys = pair_keys(table.distribution, self.rank, table.width)
        keys.sort()
        keys += table.starts[table.distribution]
        keys -= np.arange(len(keys))
        return keys

    def judge(self, distribution: Ints, following: Ints) -> tuple[Floats, Ints]:
        """The probability and the rank of each next state under the distribution beside it."""
        table = self.table
        probability, rank = np.full(len(following), 1 / table.width), following.astype(np.int64)
        for step in reversed(list(table.back_off(distribution, following))):
            probability[step.listed], rank[step.listed] = table.probability[step.transition], self.rank[step.transition]
            if len(step.unlisted):
                probability[step.unlisted] *= table.backoff[step.lacking]
                ahead = _unlisted_below(table, self._by_parent_rank, step.lacking, rank[step.unlisted])
                rank[step.unlisted] = ahead + _below(table, self._by_unlisted_ahead, step.lacking, ahead + 1)
        return probability, rank


def rank_transitions(table: Distributions) -> Ints:
    # NumPy orders complex numbers by their real and then their imaginary part.
    by_probability = table.distribution - 1j * table.probability
    order = np.argsort(by_probability, kind="stable")
    by_probability = by_probability[order]
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order)) - table.starts[table.distribution]
    by_parent_rank = table.keys.copy()
    highest = np.full(len(table) + 1, 1 / table.width)  # the spare place is NONE's
    listed_highest = np.zeros(len(table))
    np.maximum.at(listed_highest, table.distribution, table.probability)

    def unlisted_above(distribution: Ints, bar: Floats) -> Ints:
        """How many of the states that a distribution does not list are likelier than `bar`."""
        parent, count = table.parent[distribution], np.zeros(len(bar), np.int64)
        rows = np.flatnonzero((parent != NONE) & (table.backoff[distribution] * highest[parent] > bar))
        if len(rows):
            distribution, parent = distribution[rows], parent[rows]
            bar = bar[rows] / table.backoff[distribution]
            listed = np.searchsorted(by_probability, parent - 1j * bar) - table.starts[parent]
            count[rows] = _unlisted_below(table, by_parent_rank, distribution, listed + unlisted_above(parent, bar))
        return count

    for generation in table.generations:
        inherited = table.backoff[generation] * highest[table.parent[generation]]
        highest[generation] = np.maximum(listed_highest[generation], inherited)
        rows = spans(table.starts[generation], table.starts[generation + 1] - table.starts[generation])
        by_parent_rank[rows] = _parent_rank_keys(table, rank, rows)
        rank[rows] += unlisted_above(table.distribution[rows], table.probability[rows])
    return rank


def _parent_rank_keys(table: Distributions, rank: Ints, rows: Ints | slice) -> Ints:
    """Sorted keys of (distribution, the state's rank under the parent). Uniform ranks states by number."""
    shorter = table.shorter[rows]
    keys = pair_keys(table.distribution[rows], np.where(shorter == NONE, table.next[rows], rank[shorter]), table.width)
    keys.sort()
    return keys


def _below(table: Distributions, keys: Ints, distribution: Ints, limit: Ints) -> Ints:
    """How many of each distribution's keys are below the limit."""
    return search(keys, pair_keys(distribution, limit, table.width)) - table.starts[distribution]


def _unlisted_below(table: Distributions, by_parent_rank: Ints, distribution: Ints, parent_rank: Ints) -> Ints:
    return parent_rank - _below(table, by_parent_rank, distribution, parent_rank)
