"""A chain that stops at a goal: the chance of getting there and the steps that it takes.

Each figure comes with replicates: its first-order change under REPLICATES random reweightings of the members.
Their squares add up to its variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, find, pair_keys
from trailchain.engine.base.threads import parallel_map
from trailchain.engine.counts.rows import RESET, CountRows
from trailchain.engine.journeys.attribution.linear_system import Walk
from trailchain.engine.models.chain import Chain

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REPLICATES = 64
SCALE = 1024  # signed weights are whole numbers of this part of one, so that their sums never vary
COLUMNS = 32  # right-hand sides that are solved together
EXACT, ROUGH = 1e-12, 1e-3


@dataclass(frozen=True)
class GoalChain:
    """A chain that goals absorb. `support` is each node's steps; `signed`, the reweighted counts by replicate."""

    chain: Chain
    support: Ints
    goals: Sequence[int]
    signed: CountRows

    @cached_property
    def at_goal(self) -> Bools:
        return np.isin(self.chain.state, self.goals)

    @cached_property
    def length(self) -> Ints:
        """The length of each node's history. A trail's start counts as one."""
        return self.chain.nodes.lengths[1:]

    @cached_property
    def walk(self) -> Walk:
        chain = self.chain
        onward = (chain.next != RESET) & ~self.at_goal[chain.source]
        matrix = _sparse(chain.probability[onward], chain.source[onward], chain.target[onward], (len(chain),) * 2)
        return Walk(matrix, [(0, len(chain))])

    @cached_property
    def chance(self) -> Floats:
        return np.clip(self._exact(self.at_goal.astype(np.float64)), 0, 1)

    @cached_property
    def steps(self) -> Floats:
        """The mean number of steps to the goal of the walks that reach it."""
        total = self._exact(np.where(self.at_goal, 0, self.chance))
        return total / np.where(self.chance > 0, self.chance, np.nan)

    def _exact(self, b: Floats) -> Floats:
        return self.walk.solve(b[:, None], EXACT)[0][:, 0]

    @cached_property
    def link_replicates(self) -> "csr_array":
        """[replicate, link]: the change in the link's count, as a share of its node's steps."""
        chain, rows, width = self.chain, self.signed, self.chain.nodes.width
        keys = pair_keys(chain.source, chain.next, width)
        link, _ = find(keys, pair_keys(chain.nodes.match(rows.history, len(rows)) - 1, rows.next, width))
        signed = longer = _sparse(rows.n.astype(np.float64), rows.fold, link, (REPLICATES, len(keys)))
        # A step also counts at each shorter form of its history.
        parent = chain.nodes.parent[chain.source + 1] - 1
        links = np.flatnonzero(parent >= 0)
        shorter, _ = find(keys, pair_keys(parent[links], chain.next[links], width))
        shorten = _sparse(np.ones(len(links)), links, shorter, (len(keys), len(keys)))
        for _ in rows.history[1:]:
            longer = longer @ shorten
            signed = signed + longer
        signed.sort_indices()
        signed.data /= self.support[chain.source[signed.indices]] * float(SCALE)
        return signed

    @cached_property
    def chance_replicates(self) -> Floats:
        """[node, replicate]: the change in the chance of reaching a goal."""
        chain = self.chain
        rise = np.where(chain.next == RESET, 0, self.chance[chain.target]) - self.chance[chain.source]
        rise[self.at_goal[chain.source]] = 0
        shape = len(rise), len(chain)
        direct = self.link_replicates @ _sparse(rise, np.arange(len(rise)), chain.source, shape)

        def spread(first: int) -> Floats:
            b = np.ascontiguousarray(direct[first : first + COLUMNS].toarray().T)
            return self.walk.solve(b, ROUGH)[0].astype(np.float32)

        return np.hstack(list(parallel_map(spread, range(0, REPLICATES, COLUMNS))))


def _sparse(values: Floats, row: Ints, column: Ints, shape: tuple[int, ...]) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((values, (row.astype(np.int32), column.astype(np.int32))), shape=(shape[0], shape[1]))
