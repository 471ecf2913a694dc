"""Opens a log of any kind."""

import re
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import head
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note, without_repeats
from trailchain.engine.logs.access_logs import dialect_of, open_access_log
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.comparisons import explained
from trailchain.engine.logs.delimited import open_delimited
from trailchain.engine.logs.documents import WORKBOOKS, write_sheet, write_xes
from trailchain.engine.logs.events import read_events
from trailchain.engine.logs.json_lines import is_record, open_json
from trailchain.engine.logs.kinds import Frame, Lists, LogFiles
from trailchain.engine.logs.lines import read_lines, read_lists
from trailchain.engine.logs.locations import note_skipped
from trailchain.engine.logs.paths import is_attribution_table, read_paths, with_path
from trailchain.engine.logs.presets import PRESETS, apply_preset, is_enriched_event, open_enriched
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.logs.source import MALFORMED, Source
from trailchain.engine.logs.tables import open_frame, open_parquet
from trailchain.engine.logs.text_files import HOLDS_NUL, TextFiles, suffix_of

Read = tuple[Events | Paths, ReadOptions]

FIRST_LINES = 20  # that show a log's format
PARQUET, WORKBOOK, XES, TEXT = "Parquet", "a workbook", "XES", "text"
LINE_FORMATS = ("trails", "spmf", "access-log")
_FORMAT_OF_SUFFIX = {".seq": "trails", ".ngram": "trails", ".spmf": "spmf"}
_OTHER_KINDS = {".zip", ".tar", ".bz2", ".xz", ".7z", ".feather", ".arrow", ".avro", ".orc"}


def read_log(db: Database, log: LogFiles | Lists | Frame, options: ReadOptions) -> Read:
    """The log's rows, and the options with the defaults of its format filled in."""
    if isinstance(log, LogFiles):
        with without_repeats():
            return _read_files(db, log.files, options)
    _refuse_unused(options, "this log is not a file")
    if isinstance(log, Lists):
        options.refuse(() if options.format == "trails" else ["format"], "each list is a whole trail")
        return read_lists(db, log.trails, options), options
    return _read_table(db, open_frame(db, log.frame), (), options)


def _refuse_unused(options: ReadOptions, reason: str, used: Container[str] = ()) -> None:
    """Refuses the options for kinds of file that this log is not. A map has an encoding too."""
    names = ["columns", "sheet", *([] if options.map else ["encoding"])]
    options.refuse([name for name in names if name not in used], reason)


def _read_table(db: Database, source: Source, files: tuple[Path, ...], options: ReadOptions) -> Read:
    columns = Columns(db, source)
    options = with_path(columns, options)
    if options.path or is_attribution_table(columns, options):
        options.refuse(["format"] if options.format in PRESETS else (), "each row of this log is a whole trail")
        return read_paths(columns, files, options), options
    if options.format in LINE_FORMATS and "_dropped" not in columns.types:
        raise TrailchainError(f"--format {options.format} is for text files. For one trail a row, give --path.")
    columns, options, page_view = apply_preset(columns, options)
    return read_events(columns, files, options, page_view), options


def _read_files(db: Database, named: tuple[Path, ...], options: ReadOptions) -> Read:
    files = _without_empty(named, lambda file: file.stat().st_size)
    if other := next((file for file in files if suffix_of(file) in _OTHER_KINDS), None):
        raise TrailchainError(f"Cannot read {other}. Unpack it, or save it as CSV or Parquet.")
    (kind, file), *others = {_kind_of_file(file, options): file for file in files}.items()
    if others:
        raise TrailchainError(f"{file} is {kind} but {others[0][1]} is {others[0][0]}. Name files of one kind.")
    if kind != TEXT:
        _refuse_unused(options, f"{file} is {kind}", used=("columns", "sheet") if kind == WORKBOOK else ())
    if kind == PARQUET:
        return _read_table(db, open_parquet(db, files), named, options)
    text = TextFiles(db, files, options.encoding if kind == TEXT else None)
    if kind == WORKBOOK:
        text.convert(partial(write_sheet, options.sheet))
    elif kind == XES:
        options.refuse(() if options.format in (None, "xes") else ["format"], f"{file} is XES")
        options = replace(options, format="xes")
        text.convert(partial(write_xes, Counter()))
    else:
        options.refuse(["sheet"], f"{file} is not a workbook")
    return _read_text_files(db, text, options)


def _without_empty(files: tuple[Path, ...], content: Callable[[Path], object]) -> tuple[Path, ...]:
    if len(empty := [file for file in files if not content(file)]) == len(files):
        raise TrailchainError(f"{files[0]} is empty. Name a log that holds events.")
    note_skipped(empty, "empty")
    return tuple(sorted(set(files) - set(empty)))


def _kind_of_file(file: Path, options: ReadOptions) -> str:
    if head(file, 5) == b"PAR1\x15" or file.suffix.lower() == ".parquet":
        return PARQUET
    if suffix_of(file) in WORKBOOKS:
        return WORKBOOK
    return XES if suffix_of(file) == ".xes" or options.format == "xes" else TEXT


def _read_text_files(db: Database, text: TextFiles, options: ReadOptions) -> Read:
    try:
        return _read_text(db, text, options)
    except TrailchainError as error:
        # DuckDB stops at line breaks of mixed kinds, which joined or hand-edited files have, and in JSON at CR.
        if not text.rewritten and re.search(f"state machine|CSV Error|not closed|no JSON|^{MALFORMED}", error.message):
            text.rewritten = True
            return _read_text_files(db, text, options)
        raise _located(error, text) from None


def _read_text(db: Database, text: TextFiles, options: ReadOptions) -> Read:
    starts = {file: list(islice(filter(str.strip, text.head(file)), FIRST_LINES)) for file in text.files}
    text.files = _without_empty(text.files, starts.get)
    lines, suffix = list(islice(chain(*starts.values()), FIRST_LINES)), suffix_of(text.files[0])
    dialect = dialect_of(lines)
    found = "access-log" if dialect else _FORMAT_OF_SUFFIX.get(suffix)
    if found and not (options.format or options.path or options.columns):
        note(f"Using --format {found}")
        options = replace(options, format=found)
    if options.format in LINE_FORMATS:
        options.refuse(["columns"], f"--format {options.format} reads lines, not columns")
    if options.format in ("trails", "spmf") and not options.path:
        return read_lines(db, text, options), options
    if options.format == "access-log":
        source = open_access_log(db, text, dialect or "common", options)
    elif suffix in (".json", ".jsonl", ".ndjson") or lines[0].lstrip().startswith(('{"', '[{"')):
        options.refuse(["columns"], "JSON names its own fields")
        source = open_json(db, text, options)
    elif is_enriched_event(lines[0]) and not options.columns:
        source = open_enriched(db, text, options)
        if options.earlier.get("format") != "snowplow":
            options = options.with_defaults({"time": "derived_tstamp"})
    else:
        source = open_delimited(db, text, options)
    return _read_table(db, source, text.files, options)


def _located(error: TrailchainError, text: TextFiles) -> TrailchainError:
    """Adds the file and line to a fault that SQL met. The search also meets bad encodings."""
    message = explained(error.message)
    value = re.match(r"Cannot read the [\w ]+ «(.*)»\.", message, re.DOTALL)
    if not (value or message in (MALFORMED, HOLDS_NUL) or re.search("CSV Error|state machine", message)):
        return error
    whole_value = value and re.compile(rf"(?<![\w.:/-]){re.escape(value[1])}" + r"(?![\w.:/-])" * (len(value[1]) < 200))
    rows = 0
    for file, number, line in ((name, *numbered) for name in text.files for numbered in text.lines(name)):
        rows += bool(line.strip()) and (number > 1 or line.startswith(("{", "[")))
        if whole_value and rows > getattr(error, "rows_before", -1) and whole_value.search(line):
            return TrailchainError(f"{file}, line {number}: {message}")
        if "\0" in line and not value and message != MALFORMED:
            return TrailchainError(f"{file}, line {number} {HOLDS_NUL}: {line.strip()[:200]!r}. Remove such bytes.")
        if message == MALFORMED and not is_record(line):
            return TrailchainError(
                f"{file}, line {number} is not a JSON object: {line.strip()[:200]!r}. "
                "Give one object a line, or drop such rows with --skip-bad-rows."
            )
    return error
