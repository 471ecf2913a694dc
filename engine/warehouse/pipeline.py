"""The steps from a table of events to trails, as SQL for any engine."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trailchain.engine.backends.templates import environment, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.provenance import comparable
from trailchain.engine.logs.options import ReadOptions

DIALECTS = ("duckdb", "spark", "postgres")
UNITS = ("s", "ms", "us", "ns")
ROLES = ("user", "session", "time", "state", "referrer", "weight")
PORTABLE = frozenset(
    {*ROLES, "order_by", "where", "time_format", "gap", "outside", "drop_self_loops", "min_length", "since", "until"}
)

_NAME = re.compile(r"(?!\d+$|case\s.*\send$)\w+(?:[ :-]\w+)*", re.IGNORECASE | re.DOTALL)
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|.""", re.DOTALL)


@dataclass(frozen=True)
class Filter:
    """A template over `trails`, and the reason given for the rows that it removes."""

    template: str
    reason: str
    values: Mapping[str, Any]


def check_portable(options: ReadOptions, place: str, also: Sequence[str] = ()) -> None:
    given = options.given()
    if options.format == "events":
        del given["format"]
    options.refuse(
        [name for name in given if name not in PORTABLE and name not in also],
        f"{place} reads a table with an event in each row. Do that step in a view or in a column's expression",
    )
    if options.time_format not in (None, *UNITS):
        raise TrailchainError(
            f"--time-format {options.time_format} cannot apply: {place} takes only {', '.join(UNITS)}. "
            "Parse text with an expression in --time."
        )


def without_none(options: ReadOptions) -> ReadOptions:
    """`--time none` and `--session none` say that there is no such column."""
    absent: dict[str, Any] = {role: None for role in ("time", "session") if getattr(options, role) == "none"}
    return replace(options, **absent)


def quoted(name: str, dialect: str) -> str:
    return str(environment(dialect).filters["identifier"](name))


def expression(given: str, dialect: str, columns: Sequence[str] = ()) -> str:
    """A column's name is quoted. Without `columns` to look in, whatever looks like a name is taken for one."""
    given = given.strip()
    column = next((name for name in columns if name.lower() == given.lower()), None)
    return quoted(column or given, dialect) if column or (not columns and _NAME.fullmatch(given)) else f"({given})"


def event_columns(options: ReadOptions, dialect: str, columns: Sequence[str] = ()) -> dict[str, Any]:
    """What warehouse/events.sql needs, besides its table."""
    if not options.time:
        options.refuse(("gap", "since", "until", "time_format"), "the log has no time. Name its column with --time")
    values = {role: (given := getattr(options, role)) and expression(given, dialect, columns) for role in ROLES}
    keys = [expression(key, dialect, columns) for key in _split(options.order_by)] if options.order_by else []
    return values | {
        "user": values["user"] or values["session"],
        "order_by": [values["time"], *keys] if options.time_format == "ns" else keys,
        "where": options.where and f"({options.where})",
        "unit": options.time_format,
        "text_time": False,
        "position": 0,
    }


def cut_values(options: ReadOptions, order_keys: int) -> dict[str, Any]:
    """What trails/cut.sql needs, besides its events."""
    return {
        "order_keys": order_keys,
        "gap": comparable("gap", options.gap),
        "has_referrer": bool(options.referrer),
        "outside": options.outside,
        "shards": 1,
    }


def range_filters(options: ReadOptions) -> Iterator[Filter]:
    if options.since or options.until:
        edges = {name: comparable(name, getattr(options, name)) for name in ("since", "until")}
        yield Filter("trails/in_range", "outside --since and --until", edges)


def shape_filters(options: ReadOptions) -> Iterator[Filter]:
    if options.drop_self_loops:
        yield Filter("trails/without_self_loops", "self-loop", {"row_is_event": True})
    if options.min_length:
        yield Filter("trails/long_enough", "short trail", {"min_length": options.min_length})


class Chain:
    """Named SELECTs that read as one."""

    def __init__(self, dialect: str, options: ReadOptions) -> None:
        self.dialect = dialect
        self.selects: list[tuple[str, str]] = []
        # Indenting would change a user's text that holds a line break.
        self.margin = 4 * "".join(map(str, [*options.given().values(), *options.outside])).isprintable()

    def add(self, template: str, /, **values: Any) -> str:
        """The names start with an underscore so that they hide none of the user's tables."""
        name = "_" + template.rpartition("/")[2]
        self.selects.append((name, render(template, self.dialect, **values)))
        return name

    def sql(self) -> str:
        return render("warehouse/chained", self.dialect, selects=self.selects, margin=self.margin)


def _split(keys: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(keys):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return parts
