"""CSV and its relatives, read strictly and as text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.logs.names import ALL_USUAL_NAMES, simplified
from trailchain.engine.logs.source import Source, known_names, name_columns, option_texts
from trailchain.engine.logs.text_files import HOLDS_NUL, Scan, TextFiles, delimiter_of, not_in_encoding, too_long

HEADER_WITHIN = 50  # rows
SAMPLED_LINES = 200
MOST_REJECTS = 100_000  # that are recorded when the first stops the run anyway
WIDE, FIRST_COLUMNS = 300, 30
_NUMERIC = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")  # numbers, dates and times
_TELLING = re.compile(r"(?i)time|date|epoch|^ts|stamp|event|total|conver|step|offset")
_DATED = re.compile(r"\[?\d+[-/:]\w")
_FAULTS = {
    "MISSING COLUMNS": "has fewer fields than the header",
    "TOO MANY COLUMNS": "has more fields than the header",
    "UNQUOTED VALUE": "has a quote that is not closed, or text after a closing quote",
}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # rows up to and including the header
    header: tuple[str, ...]
    is_quoted: bool
    first_row: tuple[str, ...] = field(compare=False)

    @cached_property
    def names(self) -> list[str]:
        """The header's names, each made distinct."""
        names: dict[str, str] = {}
        for number, written in enumerate(self.header, 1):
            name = written.strip() or f"column{number}"
            while name.lower() in names:
                name += f"_{number}"
            names[name.lower()] = name
        return list(names.values())


def open_delimited(db: Database, text: TextFiles, options: ReadOptions) -> Source:
    layouts = [_layout(file, text.head(file), options) for file in text.files]
    of_file = name_columns(text.files, [name for layout in set(layouts) for name in layout.names])
    runs = []
    for scan, run in text.scans(layouts):
        layout, own = layouts[run.start], {name: of_file[name][run] for name in of_file}
        runs.append((scan, layout, _needed(layout, options), _quote(db, scan, layout), own))
    rejects, most = db.name("rejects"), 0 if options.skip_bad_rows else MOST_REJECTS
    # Each query of a wide file is slow to plan, so its needed columns are copied once.
    make = db.table if any(len(needed) < len(layout.header) for _, layout, needed, *_ in runs) else db.view
    relation = make("logs/csv", runs=runs, rejects=rejects, most_rejects=most, nul=HOLDS_NUL)
    flawed = _flaws(text.files, layouts, list(db.columns(relation)))
    return Source(relation, True, flawed, partial(_malformed, db, text, rejects, most))


def _needed(layout: Layout, options: ReadOptions) -> list[str]:
    """All the columns, or of a wide file the first few and those that an option or a guess could choose."""
    if len(layout.header) <= WIDE or re.search(r"(?i)columns *\(", " ".join(option_texts(options))):
        return layout.names
    dated = [name for name, value in zip(layout.names, layout.first_row, strict=False) if _DATED.match(value)]
    telling = list(filter(_TELLING.search, layout.names))
    likely = {name for names in (layout.names, dated, telling) for name in names[:FIRST_COLUMNS]}
    known = known_names(options)
    return [name for name in layout.names if name in likely or simplified(name) in known]


def _quote(db: Database, scan: Scan, layout: Layout) -> str:
    """The quote character. Many writers of TSV use none, and then a field may start with a quote of its own."""
    if layout.delimiter != "\t" or layout.is_quoted:
        return '"'
    [(unquoted,)] = db.rows("logs/stray_quotes", scan=scan, width=len(layout.header))
    return "" if unquoted else '"'


def _layout(file: Path, lines: Sequence[str], options: ReadOptions) -> Layout:
    """The header is the early row with the most known names, or else the first that fills the table's width."""
    lines, known = [line + "\n" for line in lines[:SAMPLED_LINES]], known_names(options, but=["columns"])
    names = [name.strip() for name in options.columns.split(",")] if options.columns else []
    lone_column = options.path and options.path.strip().lower() in (
        names if len(names) == 1 else (line.strip('"\n ').lower() for line in lines[:HEADER_WITHIN])
    )
    spaced = len(names) > 1 or len(set(map(simplified, lines[0].split())) & known) > 1
    delimiter = "\x1f" if lone_column else delimiter_of(lines, last_resort=" " if spaced else ",")
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a field past Python's limit ends the sample
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise TrailchainError("The log has no header: its first rows are blank or cannot be read. Name a log with one.")
    if names:
        return _named(file, delimiter, rows, names)
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    # pandas leaves the name of its index empty.
    first_full = next(n for n, cells in enumerate(filled) if cells and cells + (not rows[n][0].strip()) >= usual)
    scores = [len({simplified(cell) for cell in row} & known) for row in rows[:HEADER_WITHIN]]
    place = scores.index(max(scores)) if max(scores) > (0 if lone_column else 1) else first_full
    header, body = rows[place], rows[place + 1 :]
    titles = [row for row, cells in zip(rows[:place], filled, strict=False) if cells >= usual]
    lost = [row for row in titles if _likeness(row, body + titles) > 1] + [header] * bool(_likeness(header, body))
    if lost and not lone_column:
        other = "" if _is_table(rows) else ", or for a trail on each line give --format trails"
        raise TrailchainError(
            f"{file} starts with no header: {delimiter.join(lost[0])[:200]!r} is like the rows below it. Name its "
            f"columns with --columns a,b,c{other}."
        )
    while not header[-1].strip() and not any(row[len(header) - 1 :][:1] not in ([], [""]) for row in body):
        header = header[:-1]
    is_quoted = lines[place].startswith('"')
    return Layout(delimiter, place + 1, tuple(header), is_quoted, tuple(next(filter(any, body), ())))


def _is_table(rows: Sequence[Sequence[str]]) -> bool:
    """Whether rows are of one width, and their first two columns are not steps that share their words."""
    rows = list(filter(any, rows))
    if len(set(map(len, rows))) > 1 or len(rows[0]) == 1:
        return False
    return all(map(_NUMERIC.fullmatch, {row[0] for row in rows} & {row[1] for row in rows}))


def _usual_names(row: Iterable[str]) -> int:
    return len(set(map(simplified, row)) & ALL_USUAL_NAMES)


def _likeness(row: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """How many of a row's cells are like those in their columns. None are, if it has a name above numbers."""
    if (numbers := list(row[1:])) and numbers == [str(n + (row[0] != "")) for n in range(len(numbers))]:
        return 0  # columns that have no names are often numbered
    columns = zip_longest(row, *(other for other in rows if other != row), fillvalue="")
    cells = [(cell.strip(), set(map(str.strip, below)) - {""}) for cell, *below in columns if cell.strip()]
    numeric = [cell for cell, below in cells if all(map(_NUMERIC.fullmatch, below)) and (below or _NUMERIC.match(cell))]
    if not all(map(_NUMERIC.fullmatch, numeric)) or _usual_names(c for c, below in cells if c not in below) > 1:
        return 0
    if _usual_names(row):  # a name may be a value too, and a year may be a name
        return sum(cell in numeric and len(cell) in map(len, below) for cell, below in cells)
    return sum(cell in numeric or cell in below for cell, below in cells)


def _named(file: Path, delimiter: str, rows: Sequence[list[str]], names: Sequence[str]) -> Layout:
    """The layout that --columns gives. Only comments, or a header of the same names, are passed over."""
    is_comment = [not any(row) or (row[0].startswith("#") and len(row) != len(names)) for row in rows]
    place = is_comment.index(False) if False in is_comment else 0
    first, body = rows[place], rows[place:]
    has_header = list(map(simplified, first)) == list(map(simplified, names))
    columns = [(cell, below) for cell, *below in zip(*filter(any, body), strict=False)]
    above_numbers = any(below[2:] and all(map(_NUMERIC.fullmatch, below)) and cell.isalpha() for cell, below in columns)
    is_unlike = above_numbers and not any(cell in below or _NUMERIC.fullmatch(cell) for cell, below in columns)
    if not has_header and (is_unlike or (_usual_names(first) > 1 and not _likeness(first, body))):
        raise TrailchainError(f"--columns cannot apply: {file} has a header, {delimiter.join(first)[:200]!r}.")
    if not any(len(row) >= len(names) and not any(row[len(names) :]) for row in body):
        raise TrailchainError(f"--columns gives {len(names)} names, but {file} has {len(first)} columns. Name each.")
    return Layout(delimiter, place + has_header, tuple(names), False, tuple(first))


def _flaws(files: Sequence[Path], layouts: Sequence[Layout], names: Sequence[str]) -> dict[str, str]:
    flaws = {}
    everywhere = {name.lower() for layout in layouts for name in layout.names}
    for layout, file in dict(zip(layouts, files, strict=True)).items():
        own, written = {name.lower() for name in layout.names}, [name.strip().lower() for name in layout.header]
        for name in names:
            if name.lower() in everywhere and name.lower() not in own:
                flaws[name] = f"is missing from {file}, which has {', '.join(layout.names[:20])}. Leave that file out"
            elif written.count(name.lower()) > 1:
                flaws[name] = f"stands twice in the header of {file}. Rename one"
    return flaws


def _malformed(db: Database, text: TextFiles, rejects: str, most: int) -> int:
    for path, line, kind, row, fatal, rows in db.rows("logs/rejects", rejects=rejects, most_rejects=most):
        file = text.original(path)
        if kind == "INVALID ENCODING":
            raise not_in_encoding(file)
        if kind == "LINE SIZE OVER MAXIMUM":
            raise too_long(file, line)
        if "\0" in row and most:
            raise TrailchainError(HOLDS_NUL)
        if most or fatal:
            remedy = "Mend it." if fatal else "Mend it, or drop such rows with --skip-bad-rows."
            raise TrailchainError(f"{file}, line {line} {_FAULTS.get(kind, 'is malformed')}: {row[:200]!r}. {remedy}")
        return int(rows)
    return 0
