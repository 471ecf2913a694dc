"""Logs that come one trail at a time: lines of text, SPMF, and Python lists."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import labels_of
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note, warn
from trailchain.engine.base.text import listing
from trailchain.engine.logs.names import ALL_USUAL_NAMES, USUAL_NAMES, numbered, path_of, simplified
from trailchain.engine.logs.relations import Paths
from trailchain.engine.logs.text_files import TextFiles

EVENT_OPTIONS: tuple[str, ...] = ("session", "state", "order_by", "unique", "gap", "referrer")
EVENT_OPTIONS += ("grid", "x", "y", "screen", "min_dwell", "dwell")
TABLE_OPTIONS: tuple[str, ...] = ("user", "time", "time_format", "time_zone", "where", "since", "until")
TABLE_OPTIONS += ("tag", "value", "carry", "path", "weight", "conversions", "non_conversions")
LINE_OPTIONS = ("separator", "trailing_count", "leading_id")
MARKS = ("->", ">", "→", "\t", ",", ";", "|")

# Neither an escape such as %C3%81land nor a route such as #/cart is a comment.
_COMMENT = r"^(#($|[^/!])|%($|[^0-9A-Fa-f]|.$|.[^0-9A-Fa-f]|(.[a-f]|[a-f].)($|[^%])))"
_BLANK_OR_PLAIN_COMMENT = r"^([ \t,;\x1a]*$|[#%]+($|[ \t]))"
_ID = r"""^ *("[^"]*"|[^\t,;|>→]*?)([\t,;|]|: )|^ *[^ >→]+ *(->|>|→)?"""
_COUNT_APART = r"([^\d\t,; >→][^\t,; >→]*)[\t,; ]+(\d+(?:\.0)?) *$"  # as in `a > b,12`
_PATH_NAMES = ("path", "trail", "journey", "sequence")
_ID_NAMES = frozenset(["id", ""]).union(*USUAL_NAMES["user"], *USUAL_NAMES["session"])
_LEGEND = "% Different categories found in input file"


def read_lines(db: Database, text: TextFiles, options: ReadOptions) -> Paths:
    spmf = options.format == "spmf"
    options.refuse([*EVENT_OPTIONS, *TABLE_OPTIONS, *LINE_OPTIONS * spmf], "each line of this log is a whole trail")
    heads = [[line for line in text.head(file) if line.strip()] for file in text.files]
    legend = None if spmf else _legend(heads)
    names = _item_names(text) if spmf else tuple((legend or "").split())
    separator, headers, apart = " ", list[str](), False
    if spmf or legend:
        options.refuse(["separator"], "a file with a legend has spaces between its states")
    else:
        separator, headers, apart = _layout(text, heads, options)
    table = db.table(
        "logs/lines",
        scan=text.scan(),
        separator=separator,
        spmf=spmf,
        legend=legend,
        headers=headers,
        leading_id=options.leading_id and _ID,
        counted=options.trailing_count,
        count_apart=apart and options.trailing_count and _COUNT_APART,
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


def _layout(text: TextFiles, heads: Sequence[Sequence[str]], options: ReadOptions) -> tuple[str, list[str], bool]:
    """The separator, the lines that are headers, and whether another mark sets a count apart."""

    def without_id(line: str) -> str:
        return re.sub(_ID, "", line, count=1) if options.leading_id else line

    samples = [[line.strip() for line in head if not re.match(_COMMENT, line)] for head in heads]
    headers = [lines[0] for lines in samples if lines and _is_header(lines)]
    sample = [without_id(line) for lines in samples for line in lines if line not in headers]
    if not (headers or options.leading_id):
        _check_for_ids(sample, options)
    telling = re.compile("|".join(map(re.escape, (" ", *MARKS))))
    if not options.separator and not any(map(telling.search, sample)):  # sorted by length, so one-event trails lead
        later = (line.strip() for file in text.files for _, line in text.lines(file) if not re.match(_COMMENT, line))
        sample = list(itertools.islice(filter(telling.search, map(without_id, later)), 1000))
    for header in headers:
        _check_header(_items(header), options)
    uncounted = [re.sub(_COUNT_APART, r"\1", line) for line in sample]
    apart = (
        (options.separator or ">").strip() in ("->", ">", "→")
        and all(line != rest for line, rest in zip(sample, uncounted, strict=True))
        and any(re.search("[>→]", line) for line in uncounted)
        and not any(re.search(r"[\t,; ]\d+ *(->|>|→)", line) for line in uncounted)  # as in `result 1 > ad`
    )
    separator = options.separator or separator_of(uncounted if apart else sample)
    if apart:
        sample = [re.sub(_COUNT_APART, rf"\1{separator}\2", line) for line in sample]
    if not options.trailing_count:
        _check_for_counts(sample, separator, options)
    return separator, headers, apart


def _items(line: str) -> list[str]:
    """A line's items, roughly, before its separator is known."""
    items = re.split(r"[\t,;|>→]|->" if re.search(r"[\t,;|>→]", line) else " ", line)
    return [item.strip(' "') for item in items]


def _is_header(lines: Sequence[str]) -> bool:
    """Whether the first line names an id or numbered steps, in words unlike any that follow."""
    names = _items(lines[0])
    if not (names[1:] and (numbered(names) or simplified(names[0]) in (*_ID_NAMES, *_PATH_NAMES))):
        return False
    later = {re.sub(r"\d+", "0", item) for line in lines[1:] for item in _items(line) if item}
    return bool(later) and later.isdisjoint(re.sub(r"\d+", "0", name) for name in names)


def _check_header(names: Sequence[str], options: ReadOptions) -> None:
    """Refuses a table that holds more than steps, unless that is an id that is known of."""
    steps = numbered(names)
    if simplified(names[0]) in _PATH_NAMES:
        raise TrailchainError(
            f"The first line is a header, with {listing(names)}. In place of --format, give --path {names[0]}, "
            "and --weight if a column counts the trails."
        )
    if steps and {*names[1:]} - {*steps, ""}:
        raise TrailchainError(f"The first line is a header, and only some columns are steps. Give {path_of(steps)}.")
    if not steps and not ALL_USUAL_NAMES.isdisjoint(map(simplified, names[1:])):
        raise TrailchainError(f"The first line is a header, with {listing(names)}. Read the table without --format.")
    if names[0] not in steps and not options.leading_id:
        raise TrailchainError(f"The first line is a header, and the column {names[0]!r} is no step. Give --leading-id.")


def _check_for_ids(lines: Sequence[str], options: ReadOptions) -> None:
    """Asks for --leading-id where the first items are never states elsewhere, and differ as ids do."""
    parts = [(line[: match.end()], line[match.end() :]) for line in lines[:2000] if (match := re.match(_ID, line))]
    firsts = [first.strip(' "\t,;|:>→-') for first, _ in parts]
    rest = [item for _, others in parts for item in _items(others) if item]
    ids, words = set(firsts), {*rest, *" ".join(rest).split()}
    numbers, varied = all(re.search(r"\d", first) for first in ids), 2 * len(ids) > len(firsts)
    if numbers and not re.search(r"\d", "".join(words)):
        likely = len(ids) >= (2 if varied else 10)
    else:
        likely = varied and len(ids) >= (4 if numbers else 20) and len(set(rest)) < 0.8 * len(rest)
    if likely and rest and ids.isdisjoint(words):
        doubt = f"Each line seems to start with an id, such as {firsts[0]!r}. If so, give --leading-id."
        if len(ids) < len(firsts) and all(map(str.isdigit, ids)):
            doubt += " If it is a count, move it to the end and give --trailing-count."
        _doubt(doubt, options)


def _check_for_counts(lines: Sequence[str], separator: str, options: ReadOptions) -> None:
    """Asks for --trailing-count where every line ends in a number, and few other items are numbers like it."""
    trails = [[item for item in map(str.strip, line.split(separator)) if item] for line in lines[:2000]]
    lasts, rest = [trail[-1] for trail in trails if trail[1:]], [item for trail in trails for item in trail[:-1]]
    # pathpy writes 2.0, which stands out even after states that are numbers.
    count = re.compile(r"\d+\.0" if all("." in last for last in lasts) else r"\d+(\.0)?")
    at_ends, elsewhere = (sum(bool(count.fullmatch(item)) for item in items) for items in (lasts, rest))
    if at_ends == len(trails) > 1 and 5 * elsewhere < len(rest):
        _doubt(f"Each line seems to end in a count, such as {lasts[0]}. If so, give --trailing-count.", options)


def _doubt(message: str, options: ReadOptions) -> None:
    """One who names the separator has seen the file, and is only warned."""
    if not options.separator:
        raise TrailchainError(f"{message} If every item is a state, say so by naming the separator.")
    warn(message)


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
    options.refuse([*EVENT_OPTIONS, *TABLE_OPTIONS, *LINE_OPTIONS], "each list is a whole trail")
    lists = db.constants([list(filter(None, labels_of(trail, "trail"))) for trail in trails], "varchar[]")
    return Paths(relation=db.table("logs/lists", lists=lists))
