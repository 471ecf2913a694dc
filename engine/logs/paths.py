"""Tables with a trail in each row: as text, as a list of states, or as a list of events."""

from dataclasses import replace
from pathlib import Path

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.logs.clock import timing
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.events import read_events, shell_word
from trailchain.engine.logs.lines import EVENT_OPTIONS, separator_of
from trailchain.engine.logs.names import simplified
from trailchain.engine.logs.relations import CONVERSION, VALUE, Events, Paths

CONVERSIONS, OTHERS, WORTH = "total_conversions", "total_null", "total_conversion_value"


def _column(columns: Columns, usual: str) -> str | None:
    return next((name for name in columns.names if simplified(name) == simplified(usual)), None)


def is_attribution_table(columns: Columns, options: ReadOptions) -> bool:
    return bool(_column(columns, CONVERSIONS) and (options.path or columns.named("path")) and not options.weight)


def read_paths(columns: Columns, files: tuple[Path, ...], options: ReadOptions) -> Events | Paths:
    db = columns.db
    path = columns.expression("path", options.path or "path")
    columns = Columns(db, columns.source.positioned(db))
    path_type = columns.type_of(path)
    is_list = path_type.endswith("]")
    if is_list and path_type.startswith("STRUCT"):
        return read_events(_unnested(columns, path), files, options)
    options.refuse([*EVENT_OPTIONS, "trailing_count"], "each row of this log is a whole trail")
    options = columns.recall(options, ("user", "time", "weight"))
    separator = None
    if not is_list:
        path = f"replace({columns.label(path)}, chr(160), ' ')"
        separator = options.separator or _separator(columns, path, options)
    weights, value, conversion = [options.weight], options.value, None
    if is_attribution_table(columns, options):
        note(f"Reading an attribution table: converting trails end in {CONVERSION}.")
        weights, value, conversion = (
            [_column(columns, CONVERSIONS), _column(columns, OTHERS) or "0"],
            value or _column(columns, WORTH),
            CONVERSION,
        )
    user = options.user or columns.usual("user")
    if user and not options.user:
        note(f"Using --user {shell_word(user)}")
    user = None if user == NONE else user
    clock = timing(columns, options.time, options)
    carried = columns.carried(options)
    table = db.table(
        "logs/paths",
        table=columns.source.relation,
        path=path,
        item_type=is_list and columns.type_of(f"{path}[1]"),
        separator=separator,
        user=user and columns.text("user", user),
        time=clock,
        weights=[columns.text("weight", weight) if weight else "1" for weight in weights],
        conversion=conversion,
        carried=carried,
        tag=options.tag and columns.text("tag", options.tag),
        value=value and columns.text("value", value),
        where=options.where and columns.expression("where", options.where),
        has_dropped="_dropped" in columns.types,
        skip=options.skip_bad_rows,
    )
    columns.source.add_malformed(db, table)
    used = {"user": user, "time": options.time, "weight": options.weight}
    return Paths(
        relation=table,
        files=files,
        columns={role: columns.recorded(text) for role, text in used.items() if text},
        carried=({VALUE: "value"} if value else {}) | {name: own for name, own, _ in carried},
        timed=bool(clock),
        dated=bool(clock and clock.dated),
        has_users=bool(user),
        weighted=any(weights),
        tagged=bool(options.tag),
    )


def _separator(columns: Columns, path: str, options: ReadOptions) -> str:
    sample = columns.sample(path)
    if sample and all(text.startswith("[") and text.endswith("]") for text in sample):
        raise TrailchainError(
            f'The trails are lists written as text. Read them with --path "{options.path}::varchar[]".'
        )
    # Channels' names often hold spaces, so spaces never separate them.
    return separator_of(sample, last_resort=">" if is_attribution_table(columns, options) else " ")


def _unnested(columns: Columns, path: str) -> Columns:
    db, source = columns.db, columns.source
    inner = list(db.columns(f"select unnest({path}[1]) from {source.relation}"))
    outer = [name for name in columns.types if name != "_position" and name.lower() not in map(str.lower, inner)]
    relation = db.view("logs/nested", table=source.relation, path=path, inner=inner, outer=outer)
    return Columns(db, replace(source, relation=relation))
