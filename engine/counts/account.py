"""What was read, what was dropped and how it was prepared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trailchain.engine.text import plural

OTHER = "(other)"


@dataclass(frozen=True)
class Account:
    """`rows` always equals `kept` plus the sum of `dropped`. Events and trails count every weighted copy."""

    rows: int
    kept: int
    events: int
    trails: int
    states: int
    dropped: Mapping[str, int]
    longest_trails: tuple[int, ...]
    first_time: str | None = None
    last_time: str | None = None
    tied_share: float | None = None

    def sentences(self) -> str:
        text = (
            f"Read {plural(self.rows, 'row')}: {plural(self.events, 'event')} in {plural(self.trails, 'trail')} "
            f"over {plural(self.states, 'state')}"
        )
        if self.first_time and self.last_time:
            text += f", {self.first_time[:10]} to {self.last_time[:10]}"
        text += f". The longest trail has {plural(self.longest_trails[0], 'event')}."
        if self.dropped:
            text += f" Dropped {', '.join(f'{rows:,} ({reason})' for reason, rows in self.dropped.items())}."
        if self.tied_share:
            text += f" {self.tied_share:.1%} of events have the same time as the one before."
        return text


@dataclass(frozen=True)
class Preparation:
    """How a log became trails, in JSON's types, so that a model can prepare a new log the same way.

    `options` are the reading options that shape trails. `kept_states` are those that --top-states chose.
    """

    options: Mapping[str, Any] = field(default_factory=dict)
    kept_states: tuple[str, ...] | None = None

    def states_of(self, labels: list[str]) -> list[str]:
        """The state that each label of a raw log stands for."""
        if self.kept_states is None:
            return labels
        kept = set(self.kept_states)
        other = OTHER
        while other in kept:
            other = f"({other})"
        return [label if label in kept else other for label in labels]
