"""A chain that stops at a goal: the chance of getting there and the steps that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints
from trailchain.engine.counts.rows import RESET
from trailchain.engine.journeys.attribution.linear_system import Walk
from trailchain.engine.models.chain import Chain

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EXACT = 1e-12


@dataclass(frozen=True)
class GoalChain:
    """A chain that goals absorb. `support` is each node's steps."""

    chain: Chain
    support: Ints
    goals: Sequence[int]
    order: int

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


def _sparse(values: Floats, row: Ints, column: Ints, shape: tuple[int, ...]) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((values, (row.astype(np.int32), column.astype(np.int32))), shape=(shape[0], shape[1]))
