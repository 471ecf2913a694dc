"""What orders the events of a trail that have the same time."""

import re
from dataclasses import replace
from typing import NamedTuple

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.logs.clock import DATE_AND_TIME, MOMENT, Clock, read_clock
from trailchain.engine.logs.columns import NUMBER, Columns
from trailchain.engine.logs.comparisons import past_doubles
from trailchain.engine.logs.guesses import EPOCH, trail_key
from trailchain.engine.logs.names import shell_word, simplified

MOST_KEYS = 12
ENOUGH_STEPS = 30  # a column that rises with the time this often does so by no accident
_STEP = re.compile(
    r"(event|hit|click|action|view)?(step|seq|sequence|order)(no|nr|num|number|index)?|(event|hit)(index|number)"
)
_OFFSET = re.compile(r"(time|ms)offset(ms)?|offset(ms|millis)|timeframe|(ms|seconds?|time)ofday|(milli|micro)second")
_HINT = re.compile(r"time|offset|step|seq|order(?!id|val|tot)|index|elapsed|milli|^(ms|hour|minute|second|position)$")
# Lengths of time, and the times of what came after the event.
_UNFIT = re.compile(
    r"duration|dwell|spent|load|timeon|zone|utc|scroll|response|engage|latency|watch|taken|process"
    r"|request(?!off)|^end|endtime|complete|finish|updat|receiv|insert|ingest"
)
_CLOCK_PARTS = (("hour", "hr"), ("minute", "min"), ("second", "sec"), ("millisecond",))
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(\d\d?|\d{4,})")


class Steps(NamedTuple):
    """How the time goes from one event of a trail to the next."""

    ties: int
    moves: int
    falls: int  # in the order of the file
    newest_first: bool


class Key(NamedTuple):
    """How a column behaves along trails that are ordered by their time."""

    unbroken: int  # ties that it leaves
    reordered: int  # ties that it orders otherwise than the file does
    rises: int  # with the time
    falls: int
    counting: int  # the percentage of trails in which it runs as a step or an offset does


def settle_ties(
    columns: Columns, options: ReadOptions, chosen: dict[str, str], clock: Clock | None
) -> tuple[ReadOptions, bool]:
    """The options, with a column that breaks ties if the log has one, and whether its rows run newest first."""
    if options.order_by == NONE and not columns.named(NONE):
        return replace(options, order_by=None), False
    settled = options.order_by or options.format not in (None, "events")  # a format knows its own columns
    names = [] if settled else _candidates(columns, chosen, timed=bool(clock))
    steps, keys = _survey(columns, chosen, clock, names) if clock or names else (Steps(0, 0, 0, False), {})
    if clock and not options.time:
        _check_time(columns, chosen["time"], clock, steps, keys)
    if steps.newest_first and steps.ties:
        note("The log runs newest first, so rows with the same time are read upwards. --order-by none reads them down.")
    if name := _tie_breaker(columns, steps, keys, timed=bool(clock)):
        note(f"Using --order-by {shell_word(name)}")
        options = replace(options, order_by=name)
    if not clock and not options.order_by:
        note("There is no time column, so events are taken in file order. Name one with --time.")
    return options, steps.newest_first


def _candidates(columns: Columns, chosen: dict[str, str], *, timed: bool) -> list[str]:
    """The unused columns of numbers or times, those with the most telling names first."""
    used = {*map(columns.named, chosen.values()), "filename", *columns.source.flawed}
    free = [name for name in columns.names if name not in used and not _UNFIT.search(simplified(name))]
    free = [name for name in free if timed or _is_usual(name)]  # with no time, values can prove nothing
    free = [name for name in free if NUMBER.fullmatch(columns.firsts[name]) or MOMENT.match(columns.firsts[name])]
    return sorted(free, key=lambda name: (not _is_usual(name), not _HINT.search(simplified(name))))[:MOST_KEYS]


def _is_usual(name: str) -> bool:
    name = simplified(name)
    return bool(_STEP.fullmatch(name) or _OFFSET.fullmatch(name) or name == "offset")


def _survey(
    columns: Columns, chosen: dict[str, str], clock: Clock | None, names: list[str]
) -> tuple[Steps, dict[str, Key]]:
    """Looks at the first rows, and follows their trails further if the time hardly moves in them."""
    values = {"table": columns.source.relation, "trail": trail_key(columns, chosen), "names": names}
    values |= {
        "time": clock.microseconds if clock else "0",
        "file": '"filename"' if "filename" in columns.names else "0",
    }
    for further in (False, True):
        [(cut_short, ties, moves, falls, newest_first, *keys)] = columns.db.rows(
            "logs/steps", further=further, **values
        )
        if not (clock and cut_short and moves < min(ties, ENOUGH_STEPS)):
            break
    return Steps(ties, moves, falls, newest_first), {name: Key(*key) for name, key in zip(names, keys, strict=True)}


def _check_time(columns: Columns, time: str, clock: Clock, steps: Steps, keys: dict[str, Key]) -> None:
    """Refuses a time that was found by its name, where the other columns show that it cannot order the trails."""
    moves = steps.moves
    for name, key in keys.items():
        dated = DATE_AND_TIME.match(columns.firsts[name])
        stands_still = dated and not moves and key.unbroken + 2 < steps.ties
        goes_astray = not clock.dated and (dated or _STEP.fullmatch(simplified(name))) and 4 * key.falls > moves
        if stands_still or goes_astray:
            fault = "never changes within a trail" if stands_still else f"puts events in another order than {name!r}"
            raise TrailchainError(f"{time!r} {fault}. Choose the time with --time, such as --time {shell_word(name)}.")
    if simplified(time) == "day" and not clock.dated and steps.falls and max(map(len, columns.first_rows[time])) < 3:
        raise TrailchainError(
            f"{time!r} may be the day of the month, which cannot order events. "
            "Name a column that does with --time, or give --time none to keep the file's order."
        )


def _tie_breaker(columns: Columns, steps: Steps, keys: dict[str, Key], *, timed: bool) -> str | None:
    """The column that is known to order the ties. One that only may, and would change much, is an error."""
    moves = steps.moves
    parts = [name for part in _CLOCK_PARTS for name in keys if name.lower() in part]
    if any(keys[name].reordered for name in parts) and parts[0].lower() in _CLOCK_PARTS[0]:
        return ", ".join(parts)
    keys = {name: key for name, key in keys.items() if 2 * key.unbroken < steps.ties}
    for name, key in keys.items():
        proven = key.reordered and key.rises >= max(ENOUGH_STEPS, 0.9 * moves) and 100 * key.falls <= moves
        offset = _OFFSET.fullmatch(simplified(name)) and 10 * key.unbroken < steps.ties
        if proven or offset or (_is_usual(name) and 20 * key.falls <= moves):
            return name
    for name, key in keys.items():
        first = columns.firsts[name]
        counts = key.counting >= 80 and 20 * key.falls <= moves
        is_time = MOMENT.match(first) or (EPOCH.fullmatch(first) and not simplified(name).endswith("id"))
        hinted = counts or is_time or _HINT.search(simplified(name))
        if timed and hinted and key.reordered and steps.ties >= moves:
            raise TrailchainError(
                f"Many events have the same time as the one before, and {name!r} puts them in another order than the "
                f"file does. If it tells their order, give --order-by {shell_word(name)}. If not, set that to none."
            )
    return None


def sort_keys(columns: Columns, key: str) -> list[str]:
    """Text that stands for numbers or times is ordered as those, so that 9 comes before 10."""
    sql_type = columns.type_of(key)
    if sql_type not in ("VARCHAR", "JSON") and not (sql_type.startswith("ENUM") and columns.holds_numbers(key)):
        return [key]
    text = columns.label(key)
    sample = columns.sample(text)
    if any(map(MOMENT.match, sample[:1])):
        return [read_clock(columns, key, ReadOptions()).microseconds, text]
    kinds = ["double", "hugeint"] if past_doubles(sample) else ["double"]
    number = text
    if any("," in item for item in sample):  # commas that always precede three digits mark thousands
        number = f"replace({text}, ',', '{'.' if any(map(_DECIMAL_COMMA.fullmatch, sample)) else ''}')"
    return [*(f"try_cast({number} as {kind})" for kind in kinds), text] if columns.holds_numbers(key) else [text]
