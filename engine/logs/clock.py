"""Works out how a time column is spelt, and gives the SQL that reads it."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.base.times import instant
from trailchain.engine.logs.columns import NUMBER, Columns

UNITS = {"d": 86400e6, "s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}  # in microseconds
ORDERS = ("day-first", "month-first")
# Numbers are taken for times since 1970 only if some unit puts them between these.
EPOCH_RANGE = instant("1990-01-01", ""), instant("2100-01-01", "")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_SPELLING = (
    rf"^{_WEEKDAY}(?:(?P<digits>\d{{8}})|"
    r"(?P<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<b>\d\d?|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4}))"
    r"(?:(?:t|:|_|,? +|,? at |)(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[ \x{a0}\x{202f}]?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hours>[01]?\d):?(?P<zone_minutes>[0-5]\d)?)?(?: utc)?)?$"
)
_NUMERIC_DATE = rf"(?i)^[ \[]*{_WEEKDAY}(\d\d?)([-/. ])[ ]*(\d\d?)[-/. ]+(\d{{4}}|\d\d)"
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_DIGITS_OF_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?")


@dataclass(frozen=True)
class Clock:
    """SQL for a time column. Step numbers only order events; offsets have a unit too; only dates have a calendar."""

    microseconds: str
    text: str
    has_unit: bool = True
    dated: bool = True
    nanoseconds: str | None = None  # what is left over, where that can order events


def read_clock(columns: Columns, value: str, options: ReadOptions) -> Clock:
    given = options.time_format
    if given not in (None, *UNITS, *ORDERS) and not re.fullmatch(r"[^%]*(%-?[a-zA-Z%][^%]*)+", str(given)):
        raise TrailchainError(
            f"Cannot read --time-format {given!r}. "
            f"Give {', '.join([*UNITS, *ORDERS])} or a pattern like '%d/%m/%Y %H:%M'."
        )
    sql_type, text = columns.type_of(value), columns.label(value)
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        clock = _clock("typed", value, text=f"case when {value} is not null then {text} end")
        return _with_nanoseconds(columns, clock, f"epoch_ns({value})") if sql_type == "TIMESTAMP_NS" else clock
    if sql_type == "INTERVAL":
        return Clock(f"epoch_us({value})", text, dated=False)
    if given and "%" in given:
        return _clock("pattern", text, text=text, pattern=given)
    sample = [item.strip() for item in columns.sample(text)]
    if _most(sample, NUMBER) and (given or not all(map(_DIGITS_OF_DATE.fullmatch, sample))):
        return _numbers(columns, text if sql_type == "JSON" else value, text, sample, given)
    if _most(sample, _TIME_OF_DAY):
        return _time_of_day(columns, text, options)
    return _dates(columns, text, sample, options)


def _most(sample: Sequence[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(item)) for item in sample) > len(sample)


def _clock(kind: str, value: str, *, text: str, decimal_comma: bool = False, **values: Any) -> Clock:
    return Clock(f"({render('logs/time', kind=kind, value=value, decimal_comma=decimal_comma, **values)})", text)


def _with_nanoseconds(columns: Columns, clock: Clock, nanoseconds: str) -> Clock:
    rest = f"({nanoseconds} % 1000)"
    return replace(clock, nanoseconds=rest) if any(columns.sample(rest)) else clock


def _numbers(columns: Columns, value: str, text: str, sample: Sequence[str], given: str | None) -> Clock:
    numbers = [float(item.replace(",", ".")) for item in sample if NUMBER.fullmatch(item)]
    if any(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", item) for item in sample):
        raise TrailchainError(
            "The times hold commas, which may mark decimals or thousands. "
            "Settle it with an expression such as --time \"replace(time, ',', '')\"."
        )
    middle, comma = statistics.median_low(numbers), any("," in item for item in sample)
    fitting = [unit for unit, size in UNITS.items() if unit != "d" and EPOCH_RANGE[0] <= middle * size < EPOCH_RANGE[1]]
    unit = given if given in UNITS else next(iter(fitting), None)
    if unit is None:
        scale = 1e6 if max(map(abs, numbers)) < 1e11 else 1
        steps = _clock("scaled", value, text=text, decimal_comma=comma, scale=scale)
        return replace(steps, has_unit=False, dated=False)
    clock = _clock("scaled" if given in UNITS else "epoch", value, text=text, decimal_comma=comma, scale=UNITS[unit])
    if unit == "ns":
        clock = _with_nanoseconds(columns, clock, f"try_cast({value} as bigint)")
    return replace(clock, dated=unit != "d" and middle * UNITS[unit] >= instant("1971-01-01", ""))


def _time_of_day(columns: Columns, text: str, options: ReadOptions) -> Clock:
    if (date := columns.usual("date")) is None:
        return replace(_dates(columns, f"('1970-01-01 ' || {text})", [], options), text=text, dated=False)
    note(f"The times have no dates, so these come from the column {date!r}.")
    day = columns.text("time", date)
    whole = f"(regexp_replace({day}, '[ T]00:00:00.*', '') || ' ' || {text})"
    return _dates(columns, whole, columns.sample(whole), options)


def _dates(columns: Columns, text: str, sample: Sequence[str], options: ReadOptions) -> Clock:
    order, dated = options.time_format if options.time_format in ORDERS else None, True
    if order is None and any(re.match(_NUMERIC_DATE, item) for item in sample):
        order, dated = _order_of_day_and_month(columns, text, options)
    if sample and all(len(item) == 10 and item.isdigit() for item in sample):
        text = f"({text} || '00')"  # hours with no minutes
    plain = re.fullmatch(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(\.\d+)?", sample[0]) if sample else None
    values: dict[str, Any] = {
        "pattern": plain and f"%Y-%m-%d{plain[1]}%H:%M:%S{'.%f' if plain[2] else ''}",
        "spelling": _SPELLING,
        "parts": re.findall(r"\?P<(\w+)>", _SPELLING),
        "year_1000": instant("1000-01-01", ""),
    }
    clock = replace(_clock("text", text, text=text, order=order, **values), dated=dated)
    if any(re.search(r"\.\d{6}0*[1-9]", item) for item in sample):
        return replace(clock, nanoseconds=rf"rpad(regexp_extract({text}, '\.\d{{6}}(\d+)', 1), 3, '0')")
    return clock


def _order_of_day_and_month(columns: Columns, text: str, options: ReadOptions) -> tuple[str, bool]:
    """The order, and whether it is known. An unknown one will do when both give the same trails."""
    [(top_a, top_b, firsts, seconds, years, dates, others, same, dotted, short_year)] = columns.db.rows(
        "logs/numeric_dates", table=columns.source.relation, value=text, pattern=_NUMERIC_DATE
    )
    if short_year and years > firsts:
        raise TrailchainError(
            "The dates have two-digit years, which may come first or last. "
            "Give --time-format day-first, month-first or a pattern like '%y/%m/%d %H:%M'."
        )
    if top_a > 12 and top_b > 12:
        raise TrailchainError("Some dates have the day first and some the month. Give them all one spelling.")
    if top_a > 12 or top_b > 12 or dotted or same:
        return ORDERS[top_b > 12], True
    measured = dates > 1 and (options.gap or options.min_dwell)
    if measured or options.since or options.until or others or (firsts > 1 and seconds > 1):
        raise TrailchainError(
            f"In dates such as {columns.sample(text)[0]!r}, day and month cannot be told apart. "
            "Give --time-format day-first or --time-format month-first."
        )
    return ORDERS[0], False
