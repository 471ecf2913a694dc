"""What was read and what was dropped."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from trailchain.engine.base.text import plural


@dataclass(frozen=True)
class Account:
    """What a log held. `rows` always equals `kept` plus the sum of `dropped`.

    Events and trails count every weighted copy.
    """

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
    unmapped_share: float | None = None
    input_span: tuple[str, str] | None = None  # the first and last time before --since and --until

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Account":
        """Reads a saved account. Later versions may add figures without changing the format."""
        known = {item.name: document[item.name] for item in fields(cls) if item.name in document}
        known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        account = cls(**known)
        account.sentences()  # fails if it is malformed
        return account

    def sentences(self) -> str:
        text = (
            f"Read {plural(self.rows, 'row')}: {plural(self.events, 'event')} in {plural(self.trails, 'trail')} "
            f"over {plural(self.states, 'state')}"
        )
        if self.first_time and self.last_time:
            text += f", {self.first_time[:10]} to {self.last_time[:10]}"
        text += f". The longest trail has {plural(self.longest_trails[0], 'event')}." if self.longest_trails else "."
        if self.dropped:
            text += f" Dropped {', '.join(f'{rows:,} ({reason})' for reason, rows in self.dropped.items())}."
        if self.tied_share:
            share = "Under 0.1%" if self.tied_share < 0.001 else f"{self.tied_share:.1%}"
            text += f" {share} of events have the same time as the one before."
        if self.unmapped_share is not None:
            text += f" The map leaves {self.unmapped_share:.2%} of events unmapped."
        return text
