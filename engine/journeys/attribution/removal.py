"""Removal effects: the share of conversions that pass through each state.

For a state, one solve gives each node's chance of converting by way of it, and one the visits that come before it.
Together they give the effect with the product of their two errors, and its derivative by every link.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.threads import parallel_map
from trailchain.engine.counts.rows import RESET
from trailchain.engine.journeys.attribution.absorption import COLUMNS, REPLICATES, GoalChain
from trailchain.engine.journeys.attribution.linear_system import Walk, stages_of
from trailchain.engine.models.chain import START

if TYPE_CHECKING:
    from scipy.sparse import csc_array

MOST_WORK = 10_000_000_000  # states × links
CACHED_LINKS = 8000
MOST_CELLS = 4_000_000  # nodes × states that are solved together, which bounds memory


def removal_effects(whole: GoalChain) -> tuple[Floats, Floats]:
    """For each state, its effect and the replicates of that."""
    core = _Core.of(whole)
    effects, replicates = np.zeros(len(whole.chain.entry)), np.zeros((len(whole.chain.entry), REPLICATES))
    states = core.states[np.argsort(core.exposure[core.states], kind="stable")]  # like ones converge together
    blocks = np.array_split(states, math.ceil(len(states) / min(COLUMNS, 1 + MOST_CELLS // len(core.state))))
    for block, found in zip(blocks, parallel_map(core.remove, blocks), strict=True):
        effects[block], replicates[block] = found
    replicates[states] += np.outer(1 - effects[states], whole.chance_replicates[START] / whole.chance[START])
    return np.clip(effects, 0, 1), replicates


@dataclass(frozen=True)
class _Core:
    """The nodes that lie on some way from the start to a goal, in the order of a sweep, and the links out of them."""

    states: Ints  # those that can be removed
    start: int
    state: Ints
    chance: Floats
    visits: Floats  # in one trail
    longest_walk: float
    back: Walk
    forth: Walk
    # Batches of links: their sources, their targets (one past the nodes if outside) and their replicates.
    links: list[tuple[Ints, Ints, "csc_array"]]

    @classmethod
    def of(cls, whole: GoalChain) -> "_Core":
        chain = whole.chain
        visited = (whole.length == len(whole.signed.history)) | (chain.nodes.state[1:] == RESET)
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
        number = np.full(len(chain), len(nodes))
        number[nodes] = np.arange(len(nodes))
        links = np.flatnonzero(((number < len(nodes)) & ~whole.at_goal)[chain.source])
        batches = np.array_split(links, math.ceil(len(links) / CACHED_LINKS))
        target = np.where(chain.next == RESET, len(nodes), number[chain.target])
        matrix, replicates = whole.walk.matrix[nodes][:, nodes], whole.link_replicates.astype(np.float32).tocsc()
        return cls(
            states,
            int(number[START]),
            chain.state[nodes],
            whole.chance[nodes],
            whole.support[nodes] / whole.support[START],
            float(np.nanmax(whole.steps)),
            Walk(matrix, stages),
            Walk(matrix.T.tocsr(), stages[::-1]),
            [(number[chain.source[batch]], target[batch], replicates[:, batch]) for batch in batches],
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

    def remove(self, states: Ints) -> tuple[Floats, Floats]:
        """Each state's effect, and the replicates that it would have if the conversion rate were known."""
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
        effects = (through[self.start] + np.einsum("nc,nc->c", before, residual)) / rate
        return effects, self._replicates(through, before) / -rate

    def _replicates(self, through: Floats, before: Floats) -> Floats:
        """[state, replicate]: the change in the chance of converting without the state."""
        without = np.zeros((len(through) + 1, through.shape[1]), np.float32)
        np.subtract(self.chance[:, None], through, out=without[:-1])
        before, total = before.astype(np.float32), np.zeros((REPLICATES, through.shape[1]))
        for source, target, replicates in self.links:
            influence = without.take(target, axis=0)
            influence -= without.take(source, axis=0)
            influence *= before.take(source, axis=0)
            total += replicates @ influence
        return total.T
