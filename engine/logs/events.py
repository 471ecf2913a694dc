"""A table with an event in each row, as the events relation."""

from collections.abc import Mapping
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import identifier
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.logs.relations import Events
from trailchain.engine.progress import note
from trailchain.engine.text import listing

USUAL_NAMES = {
    "session": ("session_id",),
    "user": ("user_id", "user"),
    "time": ("ts", "timestamp", "time"),
    "state": ("page", "state"),
}


def read_events(db: Database, table: str, files: tuple[Path, ...], options: ReadOptions) -> Events:
    columns = {name.lower(): name for name in db.columns(table) if name != "_position"}
    chosen = {}
    for role in ("user", "session", "time", "state", "referrer", "weight", "where", "tag", "value"):
        given = getattr(options, role)
        if given is None and (given := next((n for n in USUAL_NAMES.get(role, ()) if n in columns), None)):
            note(f"Using {flag(role)} {given}")
        chosen[role] = given and _expression(db, table, columns, role, given)
    chosen["user"] = chosen["user"] or chosen["session"]
    for role in ("user", "state"):
        if not chosen[role]:
            raise TrailchainError(f"Name the {role} column with {flag(role)}. The log has {listing(columns.values())}.")
    keys = options.order_by.split(",") if options.order_by else []
    order_by = [_expression(db, table, columns, "order_by", key) for key in keys]
    time_type = chosen["time"] and db.columns(f"select {chosen['time']} as t from {table}")["t"]
    relation = db.view("logs/events", table=table, order_by=order_by, time_type=time_type, **chosen)
    return Events(
        relation, files, bool(time_type), len(order_by), bool(options.weight), bool(options.tag), bool(options.value)
    )


def _expression(db: Database, table: str, columns: Mapping[str, str], role: str, given: str) -> str:
    if column := columns.get(given.strip().lower()):
        return identifier(column)
    try:
        db.columns(f"select ({given}) from {table}")
    except TrailchainError as error:
        raise TrailchainError(
            f"{flag(role)} {given!r} is neither a column nor a valid SQL expression. "
            f"The log has {listing(columns.values())}."
        ) from error
    return f"({given})"
