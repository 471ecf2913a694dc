"""The likeliest paths through a chain, a length at a time.

A backward pass first finds the best that any path can still achieve from each node. Ranked by that, only as many
paths as are wanted need to be kept at each length, and the answer is still exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, batch_numbers, join_columns, spans
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.chain import START, Chain

MOST_PATHS = 1_000_000
MOST_LINKS_FOLLOWED = 1_000_000_000
MOST_BOUNDS = 200_000_000
BATCH_LINKS = 2_000_000
TIE_DIGITS = 10

LikelyTrail = tuple[tuple[int, ...], float]  # its states and its probability


class Prefixes(NamedTuple):
    """Paths of one length, in the order of their states. Each extends its `parent` among those one state shorter."""

    parent: Ints
    node: Ints
    probability: Floats

    def take(self, rows: Ints | Bools) -> "Prefixes":
        return Prefixes(self.parent[rows], self.node[rows], self.probability[rows])


class TrailSearch:
    """Searches the trails of these `lengths`, from the state `start` and to the state `end` if those are given.

    With `shares`, a trail may be any part of a longer one, and begins at each state with that chance. Without them
    it is whole. Either way it is worth its path's probability times `finish` of its last node.
    """

    def __init__(
        self,
        chain: Chain,
        lengths: range,
        shares: Floats | None = None,
        start: int | None = None,
        end: int | None = None,
    ) -> None:
        if shares is None:
            links = slice(chain.starts[START], chain.starts[START + 1])
            node, probability = chain.target[links], chain.probability[links]
            finish: Floats = (chain.probability * (chain.next == RESET))[chain.starts[:-1]]  # the end is a first link
        else:
            node, probability, finish = chain.entry[RESET + 1 :], shares[RESET + 1 :], np.ones(len(chain))
        first = Prefixes(np.zeros(len(node), np.int64), node, probability)
        self.first = first if start is None else first.take(chain.state[node] == start)
        self.finish = finish if end is None else finish * (chain.state == end)
        self.chain, self.lengths = chain, lengths
        self.followed = 0
        self.bounds = self._bounds()

    def likeliest(self, top: int) -> list[LikelyTrail]:
        levels: list[Prefixes] = []
        found: list[LikelyTrail] = []
        for length in range(1, self.lengths.stop):
            floor = found[-1][1] * (1 - 10.0 ** (1 - TIE_DIGITS)) if len(found) == top else 0
            levels.append(self._extended(levels, floor, top))
            if length in self.lengths:
                found = ranked(found + self._finished(levels, self._worth(levels[-1]) > floor))[:top]
        return found

    def above(self, cut_point: float, *, maximal: bool) -> list[LikelyTrail]:
        """The trails above the cut-point. With `maximal`, not those that begin a longer one that is above it too."""
        levels: list[Prefixes] = []
        found: list[LikelyTrail] = []
        for _ in range(self.lengths.stop):
            longer = self._extended(levels, cut_point, None)
            if len(levels) in self.lengths:
                chosen = self._worth(levels[-1]) > cut_point
                if maximal:
                    chosen[longer.parent] = False
                found += self._finished(levels, chosen)
            levels.append(longer)
        return ranked(found)

    def _bounds(self) -> list[Floats]:
        """For each length from 1, the most that a path's probability can yet be multiplied by, for each last node."""
        chain, bounds = self.chain, [self.finish]
        going = chain.probability * (chain.next != RESET)
        passes = 0
        settled = bool((self.finish == 1).all())
        for length in range(self.lengths[-1] - 1, 0, -1):
            if settled and length in self.lengths:
                bounds.append(bounds[-1])
                continue
            passes += 1
            self._spend(len(going), too_much=passes * len(chain) > MOST_BOUNDS)
            bound = np.maximum.reduceat(going * bounds[-1][chain.target], chain.starts[:-1])
            bounds.append(np.maximum(bound, self.finish) if length in self.lengths else bound)
            settled = np.array_equal(bounds[-1], bounds[-2])
        return bounds[::-1]

    def _extended(self, levels: list[Prefixes], floor: float, top: int | None) -> Prefixes:
        """The paths one state longer that can still end above the floor: all of them, or the best `top`."""
        kept = self.first.take(np.arange(0))
        if len(levels) == len(self.bounds):
            return kept
        bound = self.bounds[len(levels)]
        room = MOST_PATHS - sum(len(level.node) for level in levels)
        for batch in self._successors(levels[-1]) if levels else [self.first]:
            kept = Prefixes(*join_columns([kept, batch.take(batch.probability * bound[batch.node] > floor)]))
            if top is not None and len(kept.node) > top:
                best = np.argsort(_cost(kept.probability * bound[kept.node]), kind="stable")[:top]
                kept = kept.take(np.sort(best))
            self._spend(0, too_much=len(kept.node) > room)
        return kept

    def _successors(self, paths: Prefixes) -> Iterator[Prefixes]:
        chain = self.chain
        starts = chain.starts[paths.node]
        sizes = chain.starts[paths.node + 1] - starts
        self._spend(int(sizes.sum()))
        for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batch_numbers(sizes, BATCH_LINKS))) + 1):
            links, parent = spans(starts[rows], sizes[rows]), np.repeat(rows, sizes[rows])
            longer = Prefixes(parent, chain.target[links], paths.probability[parent] * chain.probability[links])
            yield longer.take(chain.next[links] != RESET)

    def _worth(self, paths: Prefixes) -> Floats:
        return paths.probability * self.finish[paths.node]

    def _finished(self, levels: list[Prefixes], chosen: Bools) -> list[LikelyTrail]:
        rows: Ints = np.flatnonzero(chosen)
        columns = []
        for level in reversed(levels):
            columns.append(self.chain.state[level.node[rows]].tolist())
            rows = level.parent[rows]
        return list(zip(zip(*reversed(columns), strict=True), self._worth(levels[-1])[chosen].tolist(), strict=True))

    def _spend(self, links: int, *, too_much: bool = False) -> None:
        """Counts the links followed, and gives up on a search that has grown too large."""
        self.followed += links
        if too_much or self.followed > MOST_LINKS_FOLLOWED:
            raise TrailchainError(
                "That takes in too many trails to search. Raise --cut-point, or lower --top or --longest."
            )


def ranked(paths: list[LikelyTrail]) -> list[LikelyTrail]:
    """The likeliest first, and equals in the order of their states."""
    costs = _cost(np.array([probability for _, probability in paths])).tolist()
    return [path for _, path in sorted(zip(costs, paths, strict=True))]


def _cost(probability: Floats) -> Floats:
    """−ln p, rounded so that probabilities which differ only by the order of their factors are equal."""
    return np.round(-np.log(probability), TIE_DIGITS)
