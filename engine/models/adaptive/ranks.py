"""The rank of a state among all states once the candidates are adjusted, without looking at the others one by one."""

from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, pair_keys
from trailchain.engine.base.threads import parallel_map
from trailchain.engine.models.adaptive.shortlist import Candidates, Shortlist
from trailchain.engine.models.contexts import NONE
from trailchain.engine.models.model_arrays import ModelTables

UNLISTED = 2**31 - 1  # the rank of a state that neither the chain nor the trail has seen
TIE, ROUNDING = 1e-9, 1e-6  # relative, in 64 and in 32 bits


class Ranks:
    def __init__(self, arrays: ModelTables, shortlist: Shortlist) -> None:
        self.arrays, self.table, self.shortlist = arrays, arrays.distributions, shortlist

    def judge(
        self, context: Ints, candidates: Candidates, weight: Floats, column: Ints, asked: Ints
    ) -> tuple[Floats, Ints]:
        """The weight and the rank of states, each asked of a column of the candidates. Any other keeps its chance."""
        ceiling = self.shortlist.ceiling(context, candidates)
        state, weight, context = candidates.state.take(column, axis=1), weight.take(column, axis=1), context[column]
        own = np.einsum("sn,sn->n", weight, state == asked)
        unseen, listed = self.table.width - 1, own > 0
        others = np.flatnonzero(~listed)
        low = np.flatnonzero(listed & (own < ceiling[column]))
        own[others], chain_rank = self.arrays.ranking.judge(context[others], np.minimum(asked[others], unseen))
        # Of equally likely states, candidates come first, by number.
        before = weight > own * (1 + TIE)
        before |= (weight >= own * (1 - TIE)) & ((state < asked) | ~listed)
        rank = before.sum(axis=0, dtype=np.int8).astype(np.int64)

        def chances(rows: Ints) -> Floats:
            return candidates.chance.take(column[rows], axis=1) * (state.take(rows, axis=1) <= unseen)

        bar = own[low] * (1 + ROUNDING)
        ahead = self._likelier(context[low], bar) - (chances(low) > bar).sum(axis=0, dtype=np.int8)
        rank[low] += np.maximum(ahead, 0)

        ratio = chances(others) / own[others]
        slot, tied = np.nonzero((ratio >= 1 - TIE) & (ratio <= 1 + TIE))
        tied_rank = self.arrays.ranking.judge(context[others[tied]], state[slot, others[tied]])[1]
        replaced = np.bincount(tied[tied_rank < chain_rank[tied]], minlength=len(others))
        rank[others] += chain_rank - replaced - (ratio > 1 + TIE).sum(axis=0, dtype=np.int8)
        rank[others[asked[others] >= unseen]] = UNLISTED
        return own, rank

    def _likelier(self, distribution: Ints, bar: Floats) -> Ints:
        """How many states are likelier than `bar`: those listed, and the parent's, less the listed among those."""
        table, count, rows = self.table, np.zeros(len(bar), np.int64), np.arange(len(bar))
        while len(rows):
            listed, inherited = self._keys
            keys = _descending(distribution, bar)
            count[rows] += np.searchsorted(listed, keys) - np.searchsorted(inherited, keys)
            bar, distribution = bar / table.backoff[distribution], table.parent[distribution]
            count[rows[(distribution == NONE) & (bar < 1 / table.width)]] += table.width
            going = (distribution != NONE) & (bar < 1)
            rows, distribution, bar = rows[going], distribution[going], bar[going]
        return count

    @cached_property
    def _keys(self) -> list[Ints]:
        table = self.table
        inherited = table.backoff.take(table.distribution) * table.inherited(slice(None))
        chances = table.probability, inherited
        return list(parallel_map(lambda chance: np.sort(_descending(table.distribution, chance)), chances))


def _descending(distribution: Ints, chance: Floats) -> Ints:
    """Keys that sort by distribution, and then the likeliest first. Positive floats sort as their bits do."""
    return pair_keys(distribution, -chance.astype(np.float32).view(np.int32), 2**32)
