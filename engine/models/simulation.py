"""Synthetic trails, drawn from a model's chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Ints, spans
from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.progress import warn
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import plural
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.chain import START, Chain

MOST_EVENTS = 200_000_000
LONGEST_TRAIL = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Result):
    """A synthetic log. `states` holds its `trails` end to end, as numbers that index `labels`."""

    seed: int
    lengths: Ints
    states: Ints
    labels: Sequence[str | None]

    @cached_property
    def trails(self) -> list[list[str]]:
        names, ends = self._names().tolist(), np.cumsum(self.lengths).tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def _names(self) -> Any:
        return np.array(self.labels, object)[self.states]

    def to_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, "events": len(self.states), "trails": self.trails}

    def summary(self) -> str:
        return (
            f"Drew {plural(len(self.states), 'event')} in {plural(len(self.lengths), 'trail')} with seed {self.seed}."
        )

    def parts(self) -> list[str | Table]:
        return [self.summary(), self.to_table()]

    def to_table(self) -> Table:
        """A log that any command reads, with a user for each trail."""
        user = np.repeat(np.arange(1, len(self.lengths) + 1), self.lengths)
        columns = {"user_id": user, "step": spans(np.ones_like(self.lengths), self.lengths), "state": self._names()}
        return Table("", columns, {"user_id": "d", "step": "d", "state": ""}, name="events")


def draw(chain: Chain, trails: int, seed: int, max_length: int) -> tuple[Ints, Ints]:
    """The trails' lengths, and their states end to end. All trails take each step together."""
    check_whole("trails", trails, 1)
    check_whole("seed", seed, 0)
    check_whole("max_length", max_length, 1)
    if trails > MOST_EVENTS:
        raise TrailchainError(f"--trails must be between 1 and {MOST_EVENTS:,}, not {trails:,}.")
    rng = np.random.default_rng(seed)
    reached = np.cumsum(chain.probability)
    before = np.concatenate([[0], reached])[chain.starts[:-1]]
    going: Ints = np.arange(trails, dtype=np.int32)
    node = np.full(trails, START)
    lengths, events = np.zeros(trails, np.int64), 0
    rounds: list[tuple[Ints, Ints]] = []
    while True:
        link = np.searchsorted(reached, before[node] + rng.random(len(node)), side="right")
        link = np.minimum(link, chain.starts[node + 1] - 1)  # rounding can overshoot a node's last link
        stays = chain.next[link] != RESET
        going, link = going[stays], link[stays]
        if not len(going) or len(rounds) == max_length:
            break
        if (events := events + len(going)) > MOST_EVENTS:
            raise TrailchainError(f"That is over {MOST_EVENTS:,} events. Lower --trails or --max-length.")
        rounds.append((going, chain.next[link]))
        lengths[going] += 1
        node = chain.target[link]
    if len(going):
        warn(f"Cut {plural(len(going), 'trail')} at {plural(max_length, 'event')}. --max-length sets that limit.")
    states, starts = np.empty(events, np.int32), np.cumsum(lengths) - lengths
    for step, (going, state) in enumerate(rounds):
        states[starts[going] + step] = state
    return lengths, states
