"""A chain that stops at a goal: the chance of getting there, the steps that it takes, and removal effects.

Each figure comes with replicates: its first-order change under REPLICATES random reweightings of the members.
Their squares add up to its variance.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.arrays import Bools, Floats, Ints
from trailchain.engine.counts.rows import RESET, CountRows
from trailchain.engine.errors import TrailchainError
from trailchain.engine.journeys.solving import Walk
from trailchain.engine.models.chain import START, Chain
from trailchain.engine.models.lookups import find, pair_keys

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REPLICATES = 64
SCALE = 1024  # signed weights are whole numbers of this part of one, so that their sums never vary
COLUMNS = 16  # solved together: a row of them fills a cache line
MOST_WORK = 50_000_000_000  # states × links
EXACT, ROUGH = 1e-12, 1e-3


@dataclass(frozen=True)
class GoalChain:
    """`support` is the steps out of each node. `signed` has the reweighted counts, with replicates for folds."""

    chain: Chain
    support: Ints
    goals: Sequence[int]
    signed: CountRows
    threads: int

    @cached_property
    def at_goal(self) -> Bools:
        return np.isin(self.chain.state, self.goals)

    @cached_property
    def length(self) -> Ints:
        """Of each node's history. A trail's start counts as one."""
        sizes = np.diff(self.chain.nodes.level_starts)[1:]
        return np.repeat(np.arange(1, len(sizes) + 1), sizes)

    @cached_property
    def walk(self) -> Walk:
        chain = self.chain
        onward = (chain.next != RESET) & ~self.at_goal[chain.source]
        return Walk(_sparse(chain.probability[onward], chain.source[onward], chain.target[onward], (len(chain),) * 2))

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
        context: Ints = np.zeros(len(rows), np.int64)
        parts = []
        for length, column in enumerate(rows.history, 1):
            context = chain.nodes.extend(context, column, length)
            own = np.flatnonzero(self.length[context - 1] == length)
            node = context[own] - 1
            link, _ = find(keys, pair_keys(node, rows.next[own], width))
            parts.append((rows.n[own], rows.fold[own], link))
        n, replicate, link = map(np.concatenate, zip(*parts, strict=True))
        signed = _sparse(n.astype(np.float64), replicate, link, (REPLICATES, len(keys)))
        signed.data /= self.support[chain.source[signed.indices]] * float(SCALE)
        return signed

    @cached_property
    def chance_replicates(self) -> Floats:
        """[node, replicate]"""
        chain = self.chain
        rise = np.where(chain.next == RESET, 0, self.chance[chain.target]) - self.chance[chain.source]
        rise[self.at_goal[chain.source]] = 0
        shape = len(rise), len(chain)
        direct = self.link_replicates @ _sparse(rise, np.arange(len(rise)), chain.source, shape)

        def spread(first: int) -> Floats:
            b = np.ascontiguousarray(direct[first : first + COLUMNS].toarray().T)
            return self.walk.solve(b, ROUGH)[0].astype(np.float32)

        with ThreadPoolExecutor(self.threads) as pool:
            return np.hstack(list(pool.map(spread, range(0, REPLICATES, COLUMNS))))

    def removal_effects(self) -> tuple[Floats, Floats]:
        """For each state, its effect and the replicates of that."""
        core = _Core.of(self)
        effects, replicates = np.zeros(len(self.chain.entry)), np.zeros((len(self.chain.entry), REPLICATES))
        states = np.setdiff1d(core.state, [RESET, *self.goals])
        if len(states) * core.back.matrix.nnz > MOST_WORK:
            raise TrailchainError(
                f"Removal effects for {len(states):,} states over {core.back.matrix.nnz:,} links would take too long: "
                f"their product may be at most {MOST_WORK:,}. Use a lower --order, or --top-states or --map."
            )
        # States of like popularity converge together.
        states = states[np.argsort(np.bincount(core.state, core.visits)[states], kind="stable")]
        blocks = np.array_split(states, math.ceil(len(states) / COLUMNS))
        # The error in an effect is the product of two solves' errors, times at most the length of a walk.
        tolerance = 3e-5 / math.sqrt(max(float(np.nanmax(self.steps)), 1))
        pool = ThreadPoolExecutor(self.threads)
        try:
            for block, found in zip(blocks, pool.map(partial(core.remove, tolerance), blocks), strict=True):
                effects[block], replicates[block] = found
        finally:
            pool.shutdown(cancel_futures=True)
        replicates -= effects[:, None] * self.chance_replicates[START] / self.chance[START]
        replicates[states] += self.chance_replicates[START] / self.chance[START]
        return np.clip(effects, 0, 1), replicates


@dataclass(frozen=True)
class _Core:
    """The nodes that lie on some way from the start to a goal, the start first. Links out of them keep their order."""

    state: Ints
    chance: Floats
    visits: Floats  # in one trail
    back: Walk
    forth: Walk
    source: Ints
    target: Ints  # the number of nodes for a link that leaves the core
    link_replicates: "csr_array"

    @classmethod
    def of(cls, whole: GoalChain) -> "_Core":
        chain = whole.chain
        visited = (whole.length == len(whole.signed.history)) | (chain.nodes.state[1:] == RESET)
        entered = np.bincount(chain.target[visited[chain.source]], minlength=len(chain)) > 0
        kept = visited & entered & (whole.chance > 0)
        nodes = np.flatnonzero(kept)
        number = np.where(kept, np.cumsum(kept) - 1, len(nodes))
        links = np.flatnonzero((kept & ~whole.at_goal)[chain.source])
        matrix = whole.walk.matrix[nodes][:, nodes]
        return cls(
            chain.state[nodes],
            whole.chance[nodes],
            whole.support[nodes] / whole.support[START],
            Walk(matrix),
            Walk(matrix.T.tocsr(), forward=True),
            number[chain.source[links]],
            np.where(chain.next[links] == RESET, len(nodes), number[chain.target[links]]),
            whole.link_replicates[:, links].astype(np.float32),
        )

    def remove(self, tolerance: float, states: Ints) -> tuple[Floats, Floats]:
        """The share of conversions that pass through each state, and the fall in that if only the rest changed."""
        column = np.full(self.state.max() + 1, -1)
        column[states] = np.arange(len(states))
        nodes = np.flatnonzero(column[self.state] >= 0)
        blocked = nodes, column[self.state[nodes]]
        seed = np.zeros((len(self.state), len(states)))
        seed[blocked] = self.chance[nodes]
        through, residual = self.back.solve(seed, tolerance, blocked)  # the chance of converting by way of the state
        seed[blocked] = self.visits[nodes]
        after, _ = self.forth.solve(self.forth.step(seed), tolerance, blocked)  # visits that follow one to the state
        before = np.subtract(self.visits[:, None], after, out=after)
        effects = (through[START] + np.einsum("nc,nc->c", before, residual)) / self.chance[START]

        before[blocked] = 0
        without = np.zeros((len(self.state) + 1, len(states)), np.float32)
        np.subtract(self.chance[:, None], through, out=without[:-1])
        influence = without.take(self.target, axis=0)
        influence -= without.take(self.source, axis=0)
        influence *= before.astype(np.float32).take(self.source, axis=0)
        return effects, (self.link_replicates @ influence).T / -self.chance[START]


def _sparse(values: Floats, row: Ints, column: Ints, shape: tuple[int, ...]) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((values, (row.astype(np.int32), column.astype(np.int32))), shape=(shape[0], shape[1]))
