"""Logs that come one trail at a time: lines of text, SPMF, and Python lists."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import labels_of
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.relations import Paths
from trailchain.engine.logs.text_files import TextFiles

EVENT_OPTIONS = (
    "session",
    "state",
    "order_by",
    "unique",
    "gap",
    "referrer",
    "grid",
    "x",
    "y",
    "screen",
    "min_dwell",
    "dwell",
)
TABLE_OPTIONS = ("user", "time", "time_format", "time_zone", "where", "weight", "tag", "value", "carry", "path", "since", "until")
MARKS = ("->", ">", "→", "\t", ",", ";", "|")

# Neither an escape such as %C3%81land nor a route such as #/cart is a comment.
_COMMENT = r"^(#($|[^/!])|%($|[^0-9A-Fa-f]|.$|.[^0-9A-Fa-f]|(.[a-f]|[a-f].)($|[^%])))"
_BLANK_OR_PLAIN_COMMENT = r"^([ \t,;\x1a]*$|[#%]+($|[ \t]))"
_LEGEND = "% Different categories found in input file"


def read_lines(db: Database, text: TextFiles, options: ReadOptions) -> Paths:
    spmf = options.format == "spmf"
    unused = ("separator", "trailing_count") if spmf else ()
    options.refuse([*EVENT_OPTIONS, *TABLE_OPTIONS, *unused], "each line of this log is a whole trail")
    heads = [[line for line in text.head(file) if line.strip()] for file in text.files]
    legend = None if spmf else _legend(heads)
    names = _item_names(text) if spmf else tuple((legend or "").split())
    separator = " " if spmf or legend else options.separator or _separator(text, heads)
    table = db.table(
        "logs/lines",
        scan=text.scan(),
        separator=separator,
        spmf=spmf,
        legend=legend,
        counted=options.trailing_count,
        comment=_COMMENT,
        ignored=_BLANK_OR_PLAIN_COMMENT + "|^@" * spmf,
        skip=options.skip_bad_rows,
    )
    relation = db.view("logs/numbered_trails", table=table)
    return Paths(relation=relation, files=text.files, weighted=options.trailing_count, names=names)


def _legend(heads: Sequence[Sequence[str]]) -> str | None:
    legends = {head[1].strip() for head in heads if len(head) > 1 and head[0].startswith(_LEGEND)}
    if len(legends) > 1:
        raise TrailchainError("The files number their states differently. Count each alone, and merge the counts.")
    return next(iter(legends), None)


def _item_names(text: TextFiles) -> tuple[str, ...]:
    """SPMF's converters list the names, as @ITEM=1=home, above the data."""
    names: dict[int, str] = {}
    for file in text.files:
        for number, line in text.lines(file):
            if line.strip() and line[0] not in "@#%":
                break
            match = re.fullmatch(r"@ITEM=([0-9]{1,7})=(.+)", line.strip())
            if match and names.setdefault(int(match[1]), match[2]) != match[2]:
                raise TrailchainError(f"{file}, line {number} gives item {match[1]} a second name. Keep one.")
    return tuple(names.get(item, str(item)) for item in range(1, max(names, default=0) + 1))


def _separator(text: TextFiles, heads: Sequence[Sequence[str]]) -> str:
    sample = [line.strip() for head in heads for line in head if not re.match(_COMMENT, line)]
    telling = re.compile("|".join(map(re.escape, (" ", *MARKS))))
    if not any(map(telling.search, sample)):  # a file sorted by length starts with one-event trails
        later = (line.strip() for file in text.files for _, line in text.lines(file) if not re.match(_COMMENT, line))
        sample = list(itertools.islice(filter(telling.search, later), 1000))
    return separator_of(sample)


def separator_of(trails: Sequence[str], last_resort: str = " ") -> str:
    """The mark that most of the trails with several words hold. A close call is an error."""
    trails = [trail.replace("\xa0", " ").strip().rstrip(",;\t") for trail in trails]
    lines = {mark: sum(mark in trail for trail in trails) for mark in MARKS}
    if lines["->"] == lines[">"]:
        del lines[">"]
    else:
        del lines["->"]
    standing_alone = [mark for mark in lines if mark not in ",;" and any(f" {mark} " in trail for trail in trails)]
    best, second, *_ = sorted(lines, key=lambda mark: (mark not in standing_alone, -lines[mark]))
    spaced = sum(last_resort in trail and best not in trail for trail in trails)
    if not lines[best] or (best not in standing_alone and lines[best] * 20 < spaced):
        best = last_resort
    elif best not in standing_alone and (spaced > lines[best] or 2 * lines[second] > lines[best]):
        rivals = [best, last_resort if spaced > lines[best] else second]
        raise TrailchainError(f"The states could be separated by any of {listing(rivals)}. Choose with --separator.")
    note(f"Using --separator {best!r}")
    return best


def read_lists(db: Database, trails: Iterable[Any], options: ReadOptions) -> Paths:
    options.refuse([*EVENT_OPTIONS, *TABLE_OPTIONS, "separator", "trailing_count"], "each list is a whole trail")
    lists = db.constants([list(filter(None, labels_of(trail, "trail"))) for trail in trails], "varchar[]")
    return Paths(relation=db.table("logs/lists", lists=lists))
