"""Tables with a trail in each row: as text, as a list of states, or as a list of events."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.clock import timing
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.events import read_events
from trailchain.engine.logs.lines import EVENT_OPTIONS, MARKS, separator_of
from trailchain.engine.logs.names import shell_word, simplified, usual_tiers
from trailchain.engine.logs.relations import CONVERSION, VALUE, Events, Paths

_LISTS = re.compile(r"events|hits|pages|pageviews|steps|states|actions|clicks|path|trail|journey|sequence|trace")
_STANDARD = ("totalconversions", "totalnull", "totalconversionvalue")
_CONVERSIONS = re.compile(r"(total|n|num)?(conversions?|conv|converted)")
_OTHERS = re.compile(r".*null.*|(total|n|num)?(non?|not|un)conv.*")
_WORTH = re.compile(r"(total)?(conv(ersions?)?value|revenue|value)")


def _matching(columns: Columns, pattern: re.Pattern[str]) -> str | None:
    """The one column whose name fits. ChannelAttribution's own names come first."""
    found = [name for name in columns.names if pattern.fullmatch(simplified(name))]
    found = [name for name in found if simplified(name) in _STANDARD] or found
    return found[0] if len(found) == 1 else None


def _conversions(columns: Columns, options: ReadOptions) -> str | None:
    """The column that makes a table of paths an attribution table."""
    name = _matching(columns, _CONVERSIONS)
    telling = name and (
        simplified(name) == "totalconversions" or _matching(columns, _OTHERS) or options.non_conversions
    )
    return options.conversions or (name if telling and not options.weight else None)


def is_attribution_table(columns: Columns, options: ReadOptions) -> bool:
    return bool(columns.named("path") and _conversions(columns, columns.recall(options, ["conversions"])))


def with_path(columns: Columns, options: ReadOptions) -> ReadOptions:
    """The options, with the column that holds a whole trail in each row if the log plainly has one."""
    recalled = columns.recall(options, ["path"])
    if recalled.path and not options.state and _holds_trails(columns, recalled):
        return recalled
    if options.path or options.grid or options.format not in (None, "events"):
        return options
    lists = [name for name in columns.names if columns.types[name].endswith("]")]
    others = [name for name in columns.names if name not in lists]
    state = options.state or options.earlier.get("state")
    if len(lists) != 1 or (columns.has("state", state) if state else usual_tiers(others, "state")):
        return options
    # Beside a time of the row's own, a list may be one event's tags or products.
    timeless = not usual_tiers(others, "time") and not options.time
    of_events = columns.types[lists[0]].startswith("STRUCT")
    if not (_LISTS.fullmatch(simplified(lists[0])) or (timeless and (of_events or len(others) < 3))):
        return options
    if state and not of_events:
        return options
    note(f"Using --path {shell_word(lists[0])}")
    return replace(options, path=columns.recorded(lists[0]))


def _holds_trails(columns: Columns, options: ReadOptions) -> bool:
    """Whether the column that held an earlier log's trails does so here. In a log of events, `path` is a page."""
    path = columns.expression("path", options.path or "path")
    if options.separator or columns.type_of(path).endswith("]"):
        return True
    sample = columns.sample(columns.label(path))
    several = sum(any(mark in text.strip() for mark in (" ", *MARKS)) for text in sample)
    return 10 * several > len(sample) or not (columns.usual("user") or columns.usual("session"))


def _others(columns: Columns, options: ReadOptions, used: Collection[str | None]) -> str:
    """An attribution table's column of the trails that did not convert."""
    if name := options.non_conversions or _matching(columns, _OTHERS):
        return name
    unused = [name for name in columns.names if name not in used and not re.match("column|unnamed", name.lower())]
    if counts := [name for name in unused if columns.firsts[name].isdigit()]:
        raise TrailchainError(
            f"Which column counts the trails that did not convert? The log has {listing(counts)}. Name it with "
            "--non-conversions, which may also be a total less the conversions, or 0 if all converted."
        )
    return "0"


def read_paths(columns: Columns, files: tuple[Path, ...], options: ReadOptions) -> Events | Paths:
    db = columns.db
    path = columns.expression("path", options.path or "path")
    columns = Columns(db, columns.source.positioned(db))
    path_type = columns.type_of(path)
    is_list = path_type.endswith("]")
    if is_list and path_type.startswith("STRUCT"):
        return read_events(_unnested(columns, path), files, options)
    options.refuse([*EVENT_OPTIONS, "trailing_count", "leading_id"], "each row of this log is a whole trail")
    options = columns.recall(options, ("user", "time", "weight", "conversions", "non_conversions"))
    conversions, separator = _conversions(columns, options), None
    if is_list:
        options.refuse(["separator"], "the trails are lists")
    else:
        path = f"replace({columns.label(path)}, chr(160), ' ')"
        separator = options.separator or _separator(columns, path, options, attribution=bool(conversions))
    user = options.user or columns.usual("user")
    weights, value, found = [options.weight], options.value, {}
    if conversions:
        options.refuse(["weight"], "--conversions and --non-conversions are the weights")
        value = value or _matching(columns, _WORTH)
        used = [
            columns.named(text or "") for text in (conversions, value, user, options.time, options.path, options.tag)
        ]
        found = {"conversions": conversions, "non_conversions": _others(columns, options, used)}
        weights = list(found.values())
        shown = " ".join(
            f"{flag(name)} {shell_word(text)}" for name, text in (found | {"value": value}).items() if text
        )
        note(f"Reading an attribution table, with {shown}: converting trails end in {CONVERSION}.")
    else:
        options.refuse(["non_conversions"], "there is no --conversions")
    if user and not options.user:
        note(f"Using --user {shell_word(user)}")
    user = None if user == NONE else user
    clock = timing(columns, options.time, options)
    carried = columns.carried(options)
    table = db.table(
        "logs/paths",
        table=columns.source.relation,
        path=path,
        item_type=is_list and path_type.rpartition("[")[0],
        separator=separator,
        user=user and columns.text("user", user),
        time=clock,
        weights=[columns.text("weight", weight) if weight else "1" for weight in weights],
        conversion=conversions and CONVERSION,
        carried=carried,
        tag=options.tag and columns.text(options.named("tag"), options.tag),
        value=value and columns.text("value", value),
        where=options.where and columns.expression("where", options.where),
        has_dropped="_dropped" in columns.types,
        skip=options.skip_bad_rows,
    )
    columns.source.add_malformed(db, table)
    roles = {"user": user, "time": options.time, "weight": options.weight}
    return Paths(
        relation=table,
        files=files,
        columns={role: columns.recorded(text) for role, text in roles.items() if text},
        carried=({VALUE: "value"} if value else {}) | {name: own for name, own, _ in carried},
        timed=bool(clock),
        dated=bool(clock and clock.dated),
        has_users=bool(user),
        weighted=any(weights),
        tagged=bool(options.tag),
    )


def _separator(columns: Columns, path: str, options: ReadOptions, *, attribution: bool) -> str:
    sample = columns.sample(path)
    if sample and all(text.startswith("[") and text.endswith("]") for text in sample):
        raise TrailchainError(
            f'The trails are lists written as text. Read them with --path "{options.path or "path"}::varchar[]".'
        )
    # Channels' names often hold spaces, so spaces never separate them.
    return separator_of(sample, last_resort=">" if attribution else " ")


def _unnested(columns: Columns, path: str) -> Columns:
    db, source = columns.db, columns.source
    inner = list(db.columns(f"select unnest({path}[1]) from {source.relation}"))
    outer = [name for name in columns.types if name != "_position" and name.lower() not in map(str.lower, inner)]
    relation = db.view("logs/nested", table=source.relation, path=path, inner=inner, outer=outer)
    return Columns(db, replace(source, relation=relation))
