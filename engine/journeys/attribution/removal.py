"""Removal effects: the share of conversions that pass through each state.

For a state, one solve gives each node's chance of converting by way of it, and one the visits that come before it.
Together they give the effect with the product of their two errors.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.threads import parallel_map
from trailchain.engine.counts.rows import RESET
from trailchain.engine.journeys.attribution.absorption import GoalChain
from trailchain.engine.journeys.attribution.linear_system import Walk, stages_of
from trailchain.engine.models.chain import START

MOST_WORK = 10_000_000_000  # states × links
COLUMNS = 32  # right-hand sides that are solved together
MOST_CELLS = 4_000_000  # nodes × states that are solved together, which bounds memory


def removal_effects(whole: GoalChain) -> Floats:
    """The effect of each state."""
    core = _Core.of(whole)
    effects = np.zeros(len(whole.chain.entry))
    states = core.states[np.argsort(core.exposure[core.states], kind="stable")]  # like ones converge together
    blocks = np.array_split(states, math.ceil(len(states) / min(COLUMNS, 1 + MOST_CELLS // len(core.state))))
    for block, found in zip(blocks, parallel_map(core.remove, blocks), strict=True):
        effects[block] = found
    return np.clip(effects, 0, 1)


@dataclass(frozen=True)
class _Core:
    """The nodes that lie on some way from the start to a goal, in the order of a sweep."""

    states: Ints  # those that can be removed
    start: int
    state: Ints
    chance: Floats
    visits: Floats  # in one trail
    longest_walk: float
    back: Walk
    forth: Walk

    @classmethod
    def of(cls, whole: GoalChain) -> "_Core":
        chain = whole.chain
        visited = (whole.length == whole.order) | (chain.nodes.state[1:] == RESET)
        entered = np.bincount(chain.target[visited[chain.source]], minlength=len(chain)) > 0
        nodes = np.flatnonzero(visited & entered & (whole.chance > 0))
        states = np.setdiff1d(chain.state[nodes], [RESET, *whole.goals])
        moves = whole.walk.matrix[nodes][:, nodes].tocoo()
        if len(states) * moves.nnz > MOST_WORK:
            raise TrailchainError(
                f"Removal effects for {len(states):,} states over {moves.nnz:,} links would take too long: their "
                f"product may be at most {MOST_WORK:,}. Use a lower --order, or --top-states or --map."
            )
        stage = stages_of(len(nodes), moves.row, moves.col, whole.support[nodes][moves.row] * moves.data)
        nodes = nodes[np.argsort(stage, kind="stable")]
        stages = list(pairwise([0, *np.cumsum(np.bincount(stage)).tolist()]))
        matrix = whole.walk.matrix[nodes][:, nodes]
        return cls(
            states,
            int(np.flatnonzero(nodes == START)[0]),
            chain.state[nodes],
            whole.chance[nodes],
            whole.support[nodes] / whole.support[START],
            float(np.nanmax(whole.steps)),
            Walk(matrix, stages),
            Walk(matrix.T.tocsr(), stages[::-1]),
        )

    @property
    def exposure(self) -> Floats:
        """The visits that a converting trail pays to each state."""
        return np.asarray(np.bincount(self.state, self.visits * self.chance) / self.chance[self.start])

    def _tolerance(self, states: Ints) -> Floats:
        """How closely to solve for each state.

        An effect's error is about tolerance² × exposure × walk length if the two residuals line up. On a large chain
        they are spread over many nodes and come nowhere near that.
        """
        error = min(1e-11 + 2e-14 * len(self.state), 2e-9)
        return np.minimum(np.sqrt(error / (self.exposure[states] * self.longest_walk)), 3e-4)

    def remove(self, states: Ints) -> Floats:
        """Each state's effect."""
        column = np.full(self.state.max() + 1, -1)
        column[states] = np.arange(len(states))
        nodes = np.flatnonzero(column[self.state] >= 0)
        blocked, tolerance, rate = (nodes, column[self.state[nodes]]), self._tolerance(states), self.chance[self.start]
        known = np.zeros((len(self.state), len(states)))
        known[blocked] = self.chance[nodes]
        through, residual = self.back.solve(known, tolerance, blocked)
        known[blocked] = self.visits[nodes]
        after, _ = self.forth.solve(known, tolerance, blocked)
        before = np.subtract(self.visits[:, None], after, out=after)
        return np.asarray((through[self.start] + np.einsum("nc,nc->c", before, residual)) / rate)
