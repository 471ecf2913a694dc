"""A table with an event in each row, as the events relation."""

import re
from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Any

from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note, warn
from trailchain.engine.base.text import listing
from trailchain.engine.logs.areas import Grid
from trailchain.engine.logs.clock import Clock, read_clock, timing
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.comparisons import past_doubles
from trailchain.engine.logs.names import USUAL_NAMES, only_column, simplified
from trailchain.engine.logs.relations import VALUE, Events

ROLES = ("user", "session", "time", "state", "order_by", "weight", "unique")
_DATE_AND_TIME = re.compile(r"\[?\d+[-/.]\w+[-/.]\d+[ T:,]+\d+:\d\d")
_EPOCH = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?")
_MOMENT = re.compile(
    r"\[?\d+[-/.]\w+[-/.]\d+|\d\d?:\d\d|.{0,14}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* .{0,4}\d{4}",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(\d\d?|\d{4,})")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:www\.)?([^/?#]*)([^?#]*)", re.IGNORECASE)


def read_events(
    columns: Columns, files: tuple[Path, ...], options: ReadOptions, page_view: str | None = None
) -> Events:
    """`page_view` is a condition that rows must meet besides --where."""
    db, source = columns.db, columns.source
    options.refuse(("separator", "trailing_count"), "this log has an event in each row. Add --path or --format trails")
    options = columns.recall(options, ROLES)
    # A window or a subquery may shuffle the rows, so they must be numbered first.
    if re.search(r"\b(over|select)\b", " ".join(map(str, options.given().values())), re.IGNORECASE):
        columns = Columns(db, source := source.positioned(db))
    grid = Grid.of(options)
    chosen = _choose(columns, options, ["user", "session", "time", *(["x", "y"] if grid else ["state"])])
    values = _expressions(columns, options, chosen, grid)
    values["filters"] = [(page_view, "not a page view")] if page_view else []
    if options.where:
        values["filters"].append((columns.expression("where", options.where), "filtered by --where"))
    positioned = "_position" in columns.types
    values |= {"table": source.relation, "positioned": positioned, "has_dropped": "_dropped" in columns.types}
    if positioned and not source.from_text:
        relation = db.view("logs/events", skip=options.skip_bad_rows, **values)
    else:
        relation = db.table("logs/events", skip=options.skip_bad_rows, **values)
        source.add_malformed(db, relation)
    relation = db.view("logs/completed", events=relation, present=db.columns(relation))
    if options.unique:
        relation = db.table("logs/without_duplicates", events=relation)
    clock: Clock | None = values["time"]
    return Events(
        relation=relation,
        files=files,
        columns=_recorded(columns, options, chosen),
        carried=({VALUE: "value"} if options.value else {}) | {name: own for name, own, _ in values["carried"]},
        timed=bool(clock),
        dated=bool(clock and clock.dated),
        has_unit=not clock or clock.has_unit,
        weighted=bool(options.weight),
        tagged=bool(options.tag),
        order_keys=len(values["order_by"]),
    )


def _recorded(columns: Columns, options: ReadOptions, chosen: dict[str, str]) -> dict[str, str]:
    """The columns that were used. Having no session is on record too, as is an order that needs no time."""
    given = {role: text for role in ROLES if (text := getattr(options, role))}
    used = {"session": NONE} | ({"time": NONE} if options.order_by else {}) | given | chosen
    return {role: columns.recorded(text) for role, text in used.items() if role in ROLES and text != "_row"}


def _expressions(columns: Columns, options: ReadOptions, chosen: dict[str, str], grid: Grid | None) -> dict[str, Any]:
    options.refuse(() if options.min_dwell else ("dwell",), "there is no --min-dwell")
    user = columns.key("user", chosen.get("user") or chosen["session"])
    state = None if grid else columns.text("state", chosen["state"])
    clock = timing(columns, chosen.get("time"), options)
    order_by = [clock.nanoseconds] if clock and clock.nanoseconds else []
    for key in columns.expressions("order_by", options.order_by) if options.order_by else []:
        order_by += _sort_keys(columns, key)
    numbers = {role: chosen.get(role) or getattr(options, role) for role in ("x", "y", "weight", "value", "dwell")}
    unique = columns.expressions("unique", options.unique) if options.unique else []
    return {role: given and columns.text(role, given) for role, given in numbers.items()} | {
        "user": user,
        "user_is_text": columns.type_of(user) == "VARCHAR",
        "session": columns.key("session", chosen["session"]) if "session" in chosen else None,
        "time": clock,
        "state": state,
        "grid": grid,
        "order_by": order_by,
        "referrer": state
        and options.referrer
        and _referrer(columns, columns.text("referrer", options.referrer), state),
        "tag": options.tag and columns.text("tag", options.tag),
        "carried": columns.carried(options),
        "unique": [f"nullif({columns.label(key)}, '')" for key in unique],
    }


def _choose(columns: Columns, options: ReadOptions, roles: list[str]) -> dict[str, str]:
    """What was given for each role, or else the column with a usual name that no other role has taken."""
    given = {role: value for role in roles if (value := getattr(options, role))}
    taken = {columns.named(value) for value in given.values()} | {columns.named(options.order_by or "")}
    found = {role: name for role in roles if role not in given and (name := columns.usual(role, taken))}
    if "time" not in given | found and (name := _time_by_content(columns, taken, options)):
        found["time"] = name
    _check_guesses(columns, found)
    chosen = {role: value for role, value in (found | given).items() if value.lower() != NONE or columns.named(value)}
    if "_row" in columns.types:
        chosen.setdefault("session", "_row")
    for role in roles:
        if role not in chosen and role not in ("session", "time") and not (role == "user" and "session" in chosen):
            raise _not_found(columns, role)
    _check_against_earlier(options, chosen)
    if shown := [role for role in roles if role in chosen and (role in found or role in options.earlier)]:
        note("Using " + " ".join(f"{flag(role)} {shell_word(chosen[role])}" for role in shown))
    if "time" not in chosen and not options.order_by:
        note("There is no time column, so events are taken in file order. Name one with --time.")
    return chosen


def _check_against_earlier(options: ReadOptions, chosen: dict[str, str]) -> None:
    """Says where this log lacks a column that a model's log was read with. Only a like name stands in for a state."""
    for role in ROLES:
        if (earlier := options.earlier.get(role)) is None or getattr(options, role):
            continue
        lack = f"The earlier log's {flag(role)} was {earlier!r}, which this log lacks"
        if role == "state" and role in chosen:
            usual = any(simplified(earlier) in tier for tier in USUAL_NAMES[role])
            if not usual and chosen[role].lower() != role:
                raise TrailchainError(f"{lack}. Name the column that holds the same states with --state.")
        elif role not in chosen:
            warn(f"{lack}.")


def shell_word(name: str) -> str:
    return name if re.fullmatch(r"[\w:.-]+", name) else repr(name)


def _not_found(columns: Columns, role: str) -> TrailchainError:
    advice = (
        " If each file is one user, give --user filename." if role == "user" and "filename" in columns.names else ""
    )
    return TrailchainError(
        f"Name the {role} column with {flag(role)}. The log has {listing(columns.names)}.{advice} "
        "For one trail a row give --path COLUMN, and for one trail a line with no header, --format trails."
    )


def _time_by_content(columns: Columns, taken: Container[str | None], options: ReadOptions) -> str | None:
    """With no usual name to go by, the column that holds dates with times, or else the usual one for dates."""
    if options.order_by:
        return columns.usual("date", taken)
    rows = columns.db.rows("logs/first_rows", table=columns.source.relation, names=columns.names)
    found = [
        name
        for name, *values in zip(columns.names, *rows, strict=True)
        if name not in taken
        and (first := next(filter(None, values), ""))
        and (_DATE_AND_TIME.match(first) or (re.search("time|epoch|^ts", name.lower()) and _EPOCH.fullmatch(first)))
    ]
    return only_column("time", found) if found else columns.usual("date", taken)


def _check_guesses(columns: Columns, found: dict[str, str]) -> None:
    """Refuses a usual name whose values show that it may mean something else."""
    if "time" in found and (date := columns.usual("date")) not in (None, found["time"]):
        times = columns.sample(columns.text("time", found["time"]))
        if times and all(time.isdigit() and len(time) < 9 for time in times):
            raise TrailchainError(
                f"The time could be any of {listing([str(date), found['time']])}. Choose with --time. "
                f"If the numbers start again each day, give --time {date} --order-by {found['time']}."
            )
    if found.get("state", "").lower() == "path" and " > " in "".join(columns.sample(columns.text("state", "path"))):
        raise TrailchainError("The column 'path' may hold whole trails. Give --path path, or else --state path.")


def _sort_keys(columns: Columns, key: str) -> list[str]:
    """Text that stands for numbers or times is ordered as those, so that 9 comes before 10."""
    sql_type = columns.type_of(key)
    if sql_type not in ("VARCHAR", "JSON") and not (sql_type.startswith("ENUM") and columns.holds_numbers(key)):
        return [key]
    text = columns.label(key)
    sample = columns.sample(text)
    if any(map(_MOMENT.match, sample[:1])):
        return [read_clock(columns, key, ReadOptions()).microseconds, text]
    kinds = ["double", "hugeint"] if past_doubles(sample) else ["double"]
    number = text
    if any("," in item for item in sample):  # commas that always precede three digits mark thousands
        number = f"replace({text}, ',', '{'.' if any(map(_DECIMAL_COMMA.fullmatch, sample)) else ''}')"
    return [*(f"try_cast({number} as {kind})" for kind in kinds), text] if columns.holds_numbers(key) else [text]


def _referrer(columns: Columns, referrer: str, state: str) -> str:
    """Referrers are often whole URLs where states are paths, or URLs without their query."""
    states = set(columns.sample(state))
    urls = [match for url in set(columns.sample(referrer)) if (match := _URL.match(url))]
    hosts = {match[1].lower() for page in states if (match := _URL.match(page))}
    paths = not hosts and any(page.startswith("/") for page in states)
    if not urls or not (hosts or paths):
        return referrer
    if paths:
        # Every site has a home page, so that alone does not show which site this is.
        pages = {page.partition("?")[0] for page in states}
        links = Counter(host for host, path in sorted({(u[1].lower(), u[2]) for u in urls}) if path in pages - {"/"})
        hosts = {host for host, _ in links.most_common(1)}
        note(f"Referrers on {listing(hosts)} are taken to be inside." if hosts else "No referrer is inside the site.")
    keeps_query = any("?" in page for page in states)
    return f"({render('logs/referrer', referrer=referrer, hosts=sorted(hosts), paths=paths, keeps_query=keeps_query)})"
