"""A table with an event in each row, as the events relation."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.areas import Grid
from trailchain.engine.logs.clock import Clock, timing
from trailchain.engine.logs.columns import ROLES, Columns
from trailchain.engine.logs.guesses import choose
from trailchain.engine.logs.lines import LINE_OPTIONS
from trailchain.engine.logs.relations import VALUE, Events
from trailchain.engine.logs.sign_ins import device_of, with_sign_ins
from trailchain.engine.logs.ties import settle_ties, sort_keys

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:www\.)?([^/?#]*)([^?#]*)", re.IGNORECASE)


class LateRowError(TrailchainError):
    def __init__(self, message: str, rows_before: int = 0) -> None:
        super().__init__(message)
        self.rows_before = rows_before


def read_events(
    columns: Columns, files: tuple[Path, ...], options: ReadOptions, page_view: str | None = None
) -> Events:
    """`page_view` is a condition that rows must meet besides --where."""
    db, source = columns.db, columns.source
    for_trails = (*LINE_OPTIONS, "conversions", "non_conversions")
    options.refuse(for_trails, "this log is read as an event in each row, not as a trail in each row or line")
    options = columns.recall(options, ROLES)
    # A window or a subquery may shuffle the rows, so they must be numbered first.
    if re.search(r"\b(over|select)\b", " ".join(map(str, options.given().values())), re.IGNORECASE):
        columns = Columns(db, source := source.positioned(db))
    grid = Grid.of(options)
    chosen = choose(columns, options, ["user", "session", "time", *(["x", "y"] if grid else ["state"])], len(files) > 1)
    clock = timing(columns, chosen.get("time"), options)
    options, newest_first = settle_ties(columns, options, chosen, clock)
    values = _expressions(columns, options, chosen, grid, clock)
    values["filters"] = [(page_view, "not a page view")] if page_view else []
    if options.where:
        values["filters"].append((columns.expression("where", options.where), "filtered by --where"))
    positioned = "_position" in columns.types
    values |= {"table": source.relation, "positioned": positioned, "has_dropped": "_dropped" in columns.types}
    if positioned and not source.from_text:
        relation = db.view("logs/events", skip=options.skip_bad_rows, **values)
    else:
        try:
            relation = db.table("logs/events", skip=options.skip_bad_rows, **values)
        except TrailchainError as error:
            raise _with_place(error, columns, clock) from None
        source.add_malformed(db, relation)
    relation = db.view("logs/completed", events=relation, present=db.columns(relation), newest_first=newest_first)
    if values["link"]:
        relation = with_sign_ins(db, relation, values["link"])
    if options.unique:
        relation = db.table("logs/without_duplicates", events=relation)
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


def _with_place(error: TrailchainError, columns: Columns, clock: Clock | None) -> TrailchainError:
    """A time such as 0 may stand in other columns of earlier rows, so the search for its line must pass those."""
    if clock and "_row" not in columns.types and (time := re.match("Cannot read the time «(..?)»", error.message)):
        [(rows,)] = columns.db.rows("logs/rows_before", table=columns.source.relation, column=clock.text, text=time[1])
        return LateRowError(error.message, rows or 0)
    return error


def _recorded(columns: Columns, options: ReadOptions, chosen: dict[str, str]) -> dict[str, str]:
    """The columns that were used. Having no session is on record too, as is an order that needs no time."""
    given = {role: text for role in ROLES if (text := getattr(options, role))}
    used = {"session": NONE} | ({"time": NONE} if options.order_by else {}) | given | chosen
    return {role: columns.recorded(text) for role, text in used.items() if role in ROLES and text != "_row"}


def _expressions(
    columns: Columns, options: ReadOptions, chosen: dict[str, str], grid: Grid | None, clock: Clock | None
) -> dict[str, Any]:
    options.refuse(() if options.min_dwell else ("dwell",), "there is no --min-dwell")
    user = columns.key("user", chosen.get("user") or chosen["session"])
    state = None if grid else columns.text("state", chosen["state"])
    device = device_of(columns, chosen.get("user", ""))
    has_both = "user" in chosen and chosen.get("session", "_row") != "_row"
    order_by = [clock.nanoseconds] if clock and clock.nanoseconds else []
    for key in columns.expressions("order_by", options.order_by) if options.order_by else []:
        order_by += sort_keys(columns, key)
    numbers = {role: chosen.get(role) or getattr(options, role) for role in ("x", "y", "weight", "value", "dwell")}
    unique = columns.expressions("unique", options.unique) if options.unique else []
    return {role: given and columns.text(role, given) for role, given in numbers.items()} | {
        "user": user,
        "user_is_text": columns.type_of(user) == "VARCHAR",
        "session": columns.key("session", chosen["session"]) if "session" in chosen else None,
        "device": device,
        "link": "session_id" if has_both else device and "device_id",
        "time": clock,
        "state": state,
        "grid": grid,
        "order_by": order_by,
        "referrer": state
        and options.referrer
        and _referrer(columns, columns.text("referrer", options.referrer), state),
        "tag": options.tag and columns.text(options.named("tag"), options.tag),
        "carried": columns.carried(options),
        "unique": [f"nullif({columns.label(key)}, '')" for key in unique],
    }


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
