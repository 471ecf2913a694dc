"""The reading options: declared once for the command line, Python and the manual, and parsed once.

An option's class is its heading in --help, and says what saved counts and models do with it.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Annotated, Any, TypedDict, get_args

from trailchain.engine.base.errors import TrailchainError, check_whole, flag
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.labels import State, labels_named
from trailchain.engine.base.progress import warn
from trailchain.engine.base.times import Time, duration, instant

Text = str | None
Keys = str | Sequence[str] | None  # SQL, which commas separate
Several = State | Iterable[State] | None  # a flag that may be repeated
Whole = int | None
Duration = str | timedelta | None
Moment = str | date | None
File = PathLike | None

FORMATS = ("events", "trails", "spmf", "access-log", "ga4", "snowplow", "xes")
NONE = "none"  # in place of a column, says that there is none


class ColumnOptions(TypedDict, total=False):
    """Columns. Saved files record them, as defaults for the next log."""

    user: Annotated[Text, "COLUMN", "Who acted: a column, or else a SQL expression."]
    session: Annotated[Text, "COLUMN", "Each session of a user is a trail of its own."]
    time: Annotated[Text, "COLUMN", "When the event happened."]
    time_format: Annotated[Text, "FORMAT", "A unit (s, ms, us, ns), day-first, month-first or a strptime pattern."]
    time_zone: Annotated[Text, "NAME", "The zone of times that give no offset, such as Europe/London."]
    state: Annotated[Text, "COLUMN", "The page or event name."]
    order_by: Annotated[Keys, "COLUMNS", "Orders events with equal times, or all events when there is no time."]
    weight: Annotated[Text, "COLUMN", "How many copies of its trail a row stands for."]
    unique: Annotated[Keys, "COLUMNS", "Rows that agree on this key are one event."]
    path: Annotated[Text, "COLUMN", "For a table with one trail a row: the trail, as text or as a list."]
    conversions: Annotated[Text, "COLUMN", "For an attribution table: how many trails took the path and converted."]
    non_conversions: Annotated[Text, "COLUMN", "For an attribution table: how many took it and did not."]


class FileOptions(TypedDict, total=False):
    """Files. They describe one log alone."""

    format: Annotated[Text, "NAME", f"{', '.join(FORMATS)}. trails is text with one trail a line."]
    columns: Annotated[Keys, "NAMES", "Names for the columns of a file with no header, such as user,page,time."]
    sheet: Annotated[Text, "NAME", "The sheet to read, in a workbook that has several."]
    separator: Annotated[Text, "TEXT", "What stands between the states of a trail."]
    trailing_count: Annotated[bool, None, "The last item of each line says how many copies of the trail it is."]
    leading_id: Annotated[bool, None, "The first item of each line is an id, not a state."]
    encoding: Annotated[Text, "NAME", "The encoding of text files, such as cp1252. The default is UTF-8."]
    skip_bad_rows: Annotated[bool, None, "Drop and count the rows that cannot be read."]


class SelectionOptions(TypedDict, total=False):
    """Part of the log. A model does not carry these over to the next."""

    where: Annotated[Text, "SQL", "Keep only the rows that meet this condition."]
    since: Annotated[Moment, "TIME", "Keep trails that start at or after this time (UTC)."]
    until: Annotated[Moment, "TIME", "Keep trails that start before this time (UTC)."]
    max_events: Annotated[Whole, "N", "Drop the users who have more events, such as bots. Without users, the trails."]


class ShapeOptions(TypedDict, total=False):
    """Shaping trails. A model repeats these on a new log, and counts must share them to be merged."""

    gap: Annotated[Duration, "DURATION", "A longer pause, such as 30m, starts a new trail."]
    referrer: Annotated[Text, "COLUMN", "Break a trail where this is not the previous state."]
    outside: Annotated[Several, "STATE", "Break a trail at this state. May be repeated."]
    grid: Annotated[Text, "ROWSxCOLUMNS", "States are the cells of a grid, such as 2x4."]
    x: Annotated[Text, "COLUMN", "For --grid: the distance from the left edge."]
    y: Annotated[Text, "COLUMN", "For --grid: the distance from the top edge."]
    screen: Annotated[Text, "WIDTHxHEIGHT", "For --grid: the screen, such as 1024x768."]
    min_dwell: Annotated[Duration, "DURATION", "Drop shorter stays in an area, such as 100ms."]
    dwell: Annotated[Text, "COLUMN", "For --min-dwell: the milliseconds that a row lasts."]
    drop_assets: Annotated[bool, None, "Drop the states that are images, styles, scripts, API calls and the like."]
    drop_doubles: Annotated[Several, "STATE", "Count repeats of this state as one visit. May be repeated."]
    drop_self_loops: Annotated[bool, None, "Count repeats of any state as one visit."]
    min_length: Annotated[Whole, "N", "Drop trails of fewer events."]


class GroupOptions(TypedDict, total=False):
    """Grouping states. Saved files keep the groups themselves."""

    map: Annotated[File, "FILE", "Group states by a CSV of state,group or of pattern,group rules."]
    top_states: Annotated[Whole, "N", "Keep the N commonest states and group the rest."]


class Threads(TypedDict, total=False):
    """Resources."""

    threads: Annotated[Whole, "N", "Threads to use. The default is one for each core."]


class Resources(Threads, total=False):
    """Resources."""

    memory_limit: Annotated[Text, "SIZE", "Such as 2GB. Larger work spills to a temporary folder."]


class Reading(ColumnOptions, FileOptions, SelectionOptions, ShapeOptions, GroupOptions, Resources, total=False):
    """Resources. With the classes that it joins, this is what everything that reads a log takes."""

    engine: Annotated[Text, "NAME", "What reads and counts the log: duckdb, the default, or spark."]


class Regrouping(GroupOptions, Resources, total=False):
    """Grouping states. With the classes that it joins, this is what counts can still take."""

    encoding: Annotated[Text, "NAME", "The encoding of the map, such as cp1252. The default is UTF-8."]


class Valued(Reading, total=False):
    """Kept with the trails."""

    value: Annotated[Text, "COLUMN", "What an event is worth, such as its revenue."]


class Tagged(Reading, total=False):
    """Kept with the trails."""

    tag: Annotated[Text, "COLUMN", "Labels each trail with this value of its first event."]


class Carrying(Valued, Tagged, total=False):
    """Kept with the trails."""

    carry: Annotated[Several, "COLUMN", "Keep this column, or time, beside each event. May be repeated."]


@dataclass(frozen=True)
class Option:
    kind: Any
    metavar: str | None
    help: str
    heading: str


def declared(options: type) -> dict[str, Option]:
    """The options of one of these classes, by name. Those of the classes that it joins come first."""
    joined = [known for known in _HEADED if known.__annotations__.items() <= options.__annotations__.items()]
    found: dict[str, Option] = {}
    for group in [*joined, options]:
        for name, annotation in group.__annotations__.items():
            kind, metavar, text = get_args(annotation)
            found.setdefault(name, Option(kind, metavar, text, str(group.__doc__).partition(".")[0]))
    return found


_HEADED = (ColumnOptions, FileOptions, SelectionOptions, ShapeOptions, GroupOptions, Resources, Reading)
OPTIONS = declared(Carrying)


@dataclass(frozen=True)
class ReadOptions:
    """The options, parsed. `earlier` holds those that a model brings from its training log.

    `set_by` has, for an option that a command sets from one of its own, the name by which messages should call it.
    """

    user: Text = None
    session: Text = None
    time: Text = None
    time_format: Text = None
    time_zone: Text = None
    state: Text = None
    order_by: Text = None
    weight: Text = None
    unique: Text = None
    path: Text = None
    conversions: Text = None
    non_conversions: Text = None
    format: Text = None
    columns: Text = None
    sheet: Text = None
    separator: Text = None
    trailing_count: bool = False
    leading_id: bool = False
    encoding: Text = None
    skip_bad_rows: bool = False
    where: Text = None
    since: Time | None = None
    until: Time | None = None
    max_events: Whole = None
    gap: Time | None = None
    referrer: Text = None
    outside: tuple[str, ...] = ()
    grid: Text = None
    x: Text = None
    y: Text = None
    screen: Text = None
    min_dwell: Time | None = None
    dwell: Text = None
    drop_assets: bool = False
    drop_doubles: tuple[str, ...] = ()
    drop_self_loops: bool = False
    min_length: Whole = None
    map: Text = None
    top_states: Whole = None
    threads: Whole = None
    memory_limit: Text = None
    engine: Text = None
    value: Text = None
    tag: Text = None
    carry: tuple[str, ...] = ()
    earlier: Mapping[str, Any] = field(default_factory=dict)
    set_by: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        given = {name: value for name, value in options.items() if value is not None}
        read = cls(**{name: parsed(name, OPTIONS[name].kind, value) for name, value in given.items()})
        for name, choices in (("format", FORMATS), ("engine", ("duckdb", "spark"))):
            if (choice := getattr(read, name)) not in (None, *choices):
                raise TrailchainError(f"Unknown {flag(name)} {choice!r}. Choose from {', '.join(choices)}.")
        return read

    def given(self, *groups: type) -> dict[str, Any]:
        """The options that are set, of these classes or of all."""
        names = [name for group in groups or [Carrying] for name in group.__annotations__]
        return {name: value for name in names if (value := getattr(self, name)) != getattr(ReadOptions, name)}

    def named(self, name: str) -> str:
        return self.set_by.get(name, name)

    def with_defaults(self, defaults: Mapping[str, Any]) -> "ReadOptions":
        return replace(self, **ReadOptions.of(defaults).given() | self.given())

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raises if any of these options is set, since it would be ignored. One that a model brought only warns."""
        given = self.given()
        unusable = [name for name in names if name in given]
        if own := [name for name in unusable if name not in self.earlier]:
            raise TrailchainError(f"{', '.join(flag(self.named(name)) for name in own)} cannot apply: {reason}.")
        if unusable:
            warn(f"The earlier log's {', '.join(map(flag, unusable))} cannot apply: {reason}.")


def parsed(name: str, kind: Any, value: Any) -> Any:
    """An option's value, checked against its kind and put in the one form that the engine uses."""
    if kind == Whole:
        check_whole(name, value, 1)
        return int(value)
    if kind == Several:
        return tuple(dict.fromkeys(labels_named(value)))
    if isinstance(value, os.PathLike) and kind == File:
        value = os.fspath(value)
    elif isinstance(value, list | tuple) and kind == Keys:
        value = ", ".join(map(str, value))
    elif isinstance(value, date) and kind == Moment:
        value = value.isoformat()
    elif isinstance(value, timedelta) and kind == Duration:
        value = f"{value.days}d{value.seconds}s{value.microseconds / 1000:g}ms"
    if not isinstance(value, bool if kind is bool else str):
        raise TrailchainError(f"{flag(name)} takes {'True or False' if kind is bool else 'text'}, not {value!r}.")
    if kind in (Duration, Moment):
        return Time((duration if kind == Duration else instant)(str(value), flag(name)), str(value))
    return value
