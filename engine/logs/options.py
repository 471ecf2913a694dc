"""The reading options, declared once for the command line and for Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from trailchain.engine.errors import TrailchainError
from trailchain.engine.text import listing


def option(metavar: str | None, help: str, default: Any = None, *, shapes_trails: bool = False) -> Any:
    """`shapes_trails` marks what a model repeats on a new log, and what counts must share to be merged."""
    return field(default=default, metadata={"metavar": metavar, "help": help, "shapes_trails": shapes_trails})


@dataclass(frozen=True)
class ReadOptions:
    user: str | None = option("COLUMN", "Who acted: a column, or else a SQL expression.")
    session: str | None = option("COLUMN", "Each session of a user is a trail of its own.")
    time: str | None = option("COLUMN", "When the event happened.")
    state: str | None = option("COLUMN", "The page or event name.")
    order_by: str | None = option("COLUMNS", "Orders events with equal times, or all events when there is no time.")
    where: str | None = option("SQL", "Keep only the rows that meet this condition.")
    weight: str | None = option("COLUMN", "How many copies of its trail a row stands for.")
    format: str | None = option("NAME", "events, or trails for text with one trail a line.")
    separator: str | None = option("TEXT", "What stands between the states of a trail.")
    gap: str | None = option("DURATION", "A longer pause, such as 30m, starts a new trail.", shapes_trails=True)
    referrer: str | None = option("COLUMN", "Break a trail where this is not the previous state.", shapes_trails=True)
    outside: Sequence[str] = option("STATE", "Break a trail at this state. May be repeated.", (), shapes_trails=True)
    top_states: int | None = option("N", "Keep the N commonest states and group the rest.", shapes_trails=True)
    drop_self_loops: bool = option(None, "Count repeats of a state as one visit.", False, shapes_trails=True)
    min_length: int | None = option("N", "Drop trails of fewer events.", shapes_trails=True)
    since: str | None = option("TIME", "Keep trails that start at or after this time (UTC).")
    until: str | None = option("TIME", "Keep trails that start before this time (UTC).")
    memory_limit: str | None = option("SIZE", "Such as 2GB. Larger work spills to a temporary folder.")
    threads: int | None = option("N", "Threads to use. The default is one for each core.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        names = [item.name for item in fields(cls)]
        if unknown := options.keys() - names:
            raise TrailchainError(f"Unknown option {listing(sorted(unknown))}. The options are {', '.join(names)}.")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        object.__setattr__(self, "outside", (self.outside,) if isinstance(self.outside, str) else tuple(self.outside))
        for name in ("top_states", "min_length"):
            if (number := getattr(self, name)) is not None and number < 1:
                raise TrailchainError(f"{flag(name)} must be at least 1, not {number}.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {item.name: value for item in fields(self) if (value := getattr(self, item.name)) != item.default}

    def shaping(self) -> dict[str, Any]:
        names = {item.name for item in fields(self) if item.metadata["shapes_trails"]}
        return {name: value for name, value in self.given().items() if name in names}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
