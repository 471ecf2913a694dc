"""CSV and its relatives, read strictly and as text."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.logs.names import ALL_USUAL_NAMES, simplified
from trailchain.engine.logs.source import Source, name_columns
from trailchain.engine.logs.text_files import TextFiles, delimiter_of, not_in_encoding, too_long

HEADER_WITHIN = 50  # rows
SAMPLED_LINES = 200
MOST_REJECTS = 100_000  # that are recorded when the first stops the run anyway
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

    @property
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
    layouts = [_layout(text.head(file), options) for file in text.files]
    of_file = name_columns(text.files, [name for layout in layouts for name in layout.names])
    runs = [
        (scan, layouts[run.start], {name: of_file[name][run] for name in of_file}) for scan, run in text.scans(layouts)
    ]
    rejects, most = db.name("rejects"), 0 if options.skip_bad_rows else MOST_REJECTS
    relation = db.view("logs/csv", runs=runs, rejects=rejects, most_rejects=most)
    flawed = _flaws(text.files, layouts, list(db.columns(relation)))
    return Source(relation, True, flawed, partial(_malformed, db, text, rejects, most))


def _layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    """The header is the early row with the most known names, or else the first that fills the table's width."""
    lines = [line + "\n" for line in lines[:SAMPLED_LINES]]
    given = [value for value in [*options.given().values(), *options.earlier.values()] if isinstance(value, str)]
    known = ALL_USUAL_NAMES.union(map(simplified, [*given, *re.findall(r"\w+", " ".join(given))])) - {""}
    lone_column = options.path and options.path.strip().lower() in (
        line.strip('"\n ').lower() for line in lines[:HEADER_WITHIN]
    )
    spaced_header = len(set(map(simplified, lines[0].split())) & known) > 1
    delimiter = "\x1f" if lone_column else delimiter_of(lines, last_resort=" " if spaced_header else ",")
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a field past Python's limit ends the sample
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise TrailchainError("The log has no header: its first rows are blank or cannot be read. Name a log with one.")
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    first_full = next(number for number, cells in enumerate(filled) if cells >= usual)
    scores = [len({simplified(cell) for cell in row} & known) for row in rows[:HEADER_WITHIN]]
    place = scores.index(max(scores)) if max(scores) > (0 if lone_column else 1) else first_full
    header = rows[place]
    while not header[-1].strip() and not any(row[len(header) - 1 :][:1] not in ([], [""]) for row in rows[place + 1 :]):
        header = header[:-1]
    return Layout(delimiter, place + 1, tuple(header))


def _flaws(files: Sequence[Path], layouts: Sequence[Layout], names: Sequence[str]) -> dict[str, str]:
    flaws = {}
    everywhere = {name.lower() for layout in layouts for name in layout.names}
    for layout, file in dict(zip(layouts, files, strict=True)).items():
        own, written = {name.lower() for name in layout.names}, [name.strip().lower() for name in layout.header]
        for name in names:
            if name.lower() in everywhere - own:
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
        if most or fatal:
            remedy = "Mend it." if fatal else "Mend it, or drop such rows with --skip-bad-rows."
            raise TrailchainError(f"{file}, line {line} {_FAULTS.get(kind, 'is malformed')}: {row[:200]!r}. {remedy}")
        return int(rows)
    return 0
