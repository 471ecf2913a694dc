"""The reading options, declared once for the command line and for Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from numbers import Integral
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.text import listing

FORMATS = ("events", "trails", "spmf", "access-log", "ga4", "snowplow")


class UnusableOptionsError(TrailchainError):
    def __init__(self, names: Sequence[str], reason: str) -> None:
        super().__init__(f"{', '.join(map(flag, names))} cannot apply: {reason}.")
        self.names = names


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
    unique: str | None = option("COLUMNS", "Rows that agree on this key are one event.")
    tag: str | None = option("COLUMN", "Labels each trail with this value of its first event.")
    value: str | None = option("COLUMN", "What an event is worth, such as its revenue.")
    format: str | None = option("NAME", f"{', '.join(FORMATS)}. trails is text with one trail a line.")
    path: str | None = option("COLUMN", "For a table with one trail a row: the trail, as text or as a list.")
    separator: str | None = option("TEXT", "What stands between the states of a trail.")
    trailing_count: bool = option(None, "The last item of each line says how many copies of the trail it is.", False)
    time_format: str | None = option("FORMAT", "A unit (s, ms, us, ns), day-first, month-first or a strptime pattern.")
    encoding: str | None = option("NAME", "The encoding of text files, such as cp1252. The default is UTF-8.")
    skip_bad_rows: bool = option(None, "Drop and count the rows that cannot be read.", False)
    gap: str | None = option("DURATION", "A longer pause, such as 30m, starts a new trail.", shapes_trails=True)
    referrer: str | None = option("COLUMN", "Break a trail where this is not the previous state.", shapes_trails=True)
    outside: Sequence[str] = option("STATE", "Break a trail at this state. May be repeated.", (), shapes_trails=True)
    map: str | None = option("FILE", "Group states by a CSV of state,group or of pattern,group rules.")
    top_states: int | None = option("N", "Keep the N commonest states and group the rest.", shapes_trails=True)
    grid: str | None = option("ROWSxCOLUMNS", "States are the cells of a grid, such as 2x4.", shapes_trails=True)
    x: str | None = option("COLUMN", "For --grid: the distance from the left edge.", shapes_trails=True)
    y: str | None = option("COLUMN", "For --grid: the distance from the top edge.", shapes_trails=True)
    screen: str | None = option("WIDTHxHEIGHT", "For --grid: the screen, such as 1024x768.", shapes_trails=True)
    min_dwell: str | None = option("DURATION", "Drop shorter stays in an area, such as 100ms.", shapes_trails=True)
    dwell: str | None = option("COLUMN", "For --min-dwell: the milliseconds that a row lasts.", shapes_trails=True)
    drop_self_loops: bool = option(None, "Count repeats of a state as one visit.", False, shapes_trails=True)
    min_length: int | None = option("N", "Drop trails of fewer events.", shapes_trails=True)
    since: str | None = option("TIME", "Keep trails that start at or after this time (UTC).")
    until: str | None = option("TIME", "Keep trails that start before this time (UTC).")
    memory_limit: str | None = option("SIZE", "Such as 2GB. Larger work spills to a temporary folder.")
    threads: int | None = option("N", "Threads to use. The default is one for each core.")
    engine: str | None = option("NAME", "What reads and counts the log: duckdb, the default, or spark.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        names = [item.name for item in fields(cls)]
        if unknown := options.keys() - names:
            raise TrailchainError(f"Unknown option {listing(sorted(unknown))}. The options are {', '.join(names)}.")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        outside = [self.outside] if isinstance(self.outside, str | int) else self.outside
        object.__setattr__(self, "outside", tuple(map(str, outside)))
        if isinstance(self.map, os.PathLike):
            object.__setattr__(self, "map", os.fspath(self.map))
        for name in ("order_by", "unique"):
            if isinstance(keys := getattr(self, name), list | tuple):
                object.__setattr__(self, name, ", ".join(keys))
        for name in ("since", "until"):
            if isinstance(moment := getattr(self, name), date):
                object.__setattr__(self, name, moment.isoformat())
        for name in ("gap", "min_dwell"):
            if isinstance(span := getattr(self, name), timedelta):
                object.__setattr__(self, name, f"{span.days}d{span.seconds}s{span.microseconds / 1000:g}ms")
        for name in ("top_states", "min_length", "threads"):
            if isinstance(whole := getattr(self, name), Integral):  # NumPy's too
                object.__setattr__(self, name, int(whole))
        for item in fields(self):
            if not isinstance(value := getattr(self, item.name), tuple if item.name == "outside" else item.type):  # type: ignore[arg-type]
                kind = "a whole number" if item.metadata["metavar"] == "N" else "text"
                raise TrailchainError(
                    f"{item.name} takes {kind if item.metadata['metavar'] else 'True or False'}, not {value!r}."
                )
        if self.format not in (None, *FORMATS):
            raise TrailchainError(f"Unknown --format {self.format!r}. Choose from {', '.join(FORMATS)}.")
        if self.engine not in (None, "duckdb", "spark"):
            raise TrailchainError(f"Unknown --engine {self.engine!r}. Choose duckdb or spark.")
        for name in ("top_states", "min_length"):
            if (number := getattr(self, name)) is not None and number < 1:
                raise TrailchainError(f"{flag(name)} must be at least 1, not {number}.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {item.name: value for item in fields(self) if (value := getattr(self, item.name)) != item.default}

    def shaping(self) -> dict[str, Any]:
        """The given options that shape trails, in JSON's types."""
        given = {name: value for name, value in self.given().items() if name in SHAPING}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """An option that would be ignored is an error."""
        if unusable := [name for name in names if name in self.given()]:
            raise UnusableOptionsError(unusable, reason)


SHAPING = frozenset(item.name for item in fields(ReadOptions) if item.metadata["shapes_trails"])


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
