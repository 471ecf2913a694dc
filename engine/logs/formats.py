"""Opens a log of any kind."""

import re
from dataclasses import replace
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.comparisons import explained
from trailchain.engine.logs.delimited import open_delimited
from trailchain.engine.logs.events import read_events
from trailchain.engine.logs.json_lines import is_record, open_json
from trailchain.engine.logs.kinds import Frame, Lists, LogFiles
from trailchain.engine.logs.lines import read_lines, read_lists
from trailchain.engine.logs.paths import is_attribution_table, read_paths, with_path
from trailchain.engine.logs.presets import ACCESS_LINE, apply_preset, is_enriched_event, open_access_log, open_enriched
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.logs.source import MALFORMED, Source
from trailchain.engine.logs.tables import open_frame, open_parquet
from trailchain.engine.logs.text_files import TextFiles, suffix_of

Read = tuple[Events | Paths, ReadOptions]

LINE_FORMATS = ("trails", "spmf", "access-log")
_FORMAT_OF_SUFFIX = {".seq": "trails", ".ngram": "trails", ".spmf": "spmf"}
_OTHER_KINDS = {".xlsx", ".xls", ".ods", ".zip", ".tar", ".bz2", ".xz", ".7z", ".feather", ".arrow", ".avro", ".orc"}


def read_log(db: Database, log: LogFiles | Lists | Frame, options: ReadOptions) -> Read:
    """The log's rows, and the options with the defaults of its format filled in."""
    if isinstance(log, LogFiles):
        return _read_files(db, log.files, options)
    if isinstance(log, Lists):
        return read_lists(db, log.trails, options), options
    return _read_table(db, open_frame(db, log.frame), (), options)


def _read_table(db: Database, source: Source, files: tuple[Path, ...], options: ReadOptions) -> Read:
    columns = Columns(db, source)
    options = with_path(columns, options)
    if options.path or is_attribution_table(columns, options):
        return read_paths(columns, files, options), options
    if options.format in LINE_FORMATS and "_dropped" not in columns.types:
        raise TrailchainError(f"--format {options.format} is for text files. For one trail a row, give --path.")
    columns, options, page_view = apply_preset(columns, options)
    return read_events(columns, files, options, page_view), options


def _read_files(db: Database, named: tuple[Path, ...], options: ReadOptions) -> Read:
    files = tuple(file for file in named if file.stat().st_size)
    if not files:
        raise TrailchainError(f"{named[0]} is empty. Name a log that holds events.")
    if other := next((file for file in files if suffix_of(file) in _OTHER_KINDS), None):
        raise TrailchainError(f"Cannot read {other}. Unpack it, or save it as CSV or Parquet.")
    kinds = {_is_parquet(file): file for file in files}
    if len(kinds) > 1:
        raise TrailchainError(f"{kinds[True]} is Parquet but {kinds[False]} is not. Name files of one kind.")
    if True not in kinds:
        return _read_text_files(db, files, options)
    return _read_table(db, open_parquet(db, files), named, options)


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as data:
        return data.read(5) == b"PAR1\x15" or file.suffix.lower() == ".parquet"


def _read_text_files(db: Database, files: tuple[Path, ...], options: ReadOptions, rewritten: bool = False) -> Read:
    text = TextFiles(db, files, options.encoding, rewritten=rewritten)
    try:
        return _read_text(db, text, options)
    except TrailchainError as error:
        # DuckDB stops at line breaks of mixed kinds, which joined or hand-edited files have.
        if not rewritten and re.search("state machine|CSV Error|not closed", str(error)):
            return _read_text_files(db, files, options, rewritten=True)
        raise _located(error, text) from None


def _read_text(db: Database, text: TextFiles, options: ReadOptions) -> Read:
    first_lines = {file: next(filter(str.strip, text.head(file)), "") for file in text.files}
    if not any(first_lines.values()):
        raise TrailchainError(f"{text.files[0]} is empty. Name a log that holds events.")
    text.files = tuple(file for file, line in first_lines.items() if line)
    first = first_lines[text.files[0]].strip()
    if options.format is None and not options.path and (found := _format_of(text.files[0], first)):
        note(f"Using --format {found}")
        options = replace(options, format=found)
    if options.format in ("trails", "spmf") and not options.path:
        return read_lines(db, text, options), options
    if options.format == "access-log":
        source = open_access_log(db, text, options)
    elif suffix_of(text.files[0]) in (".json", ".jsonl", ".ndjson") or first.startswith(('{"', '[{"')):
        source = open_json(db, text, options)
    elif is_enriched_event(first_lines[text.files[0]]):
        source = open_enriched(db, text, options)
    else:
        source = open_delimited(db, text, options)
    return _read_table(db, source, text.files, options)


def _format_of(file: Path, first_line: str) -> str | None:
    return "access-log" if re.match(ACCESS_LINE, first_line[:10_000]) else _FORMAT_OF_SUFFIX.get(suffix_of(file))


def _located(error: TrailchainError, text: TextFiles) -> TrailchainError:
    """Adds the file and line to a fault that SQL met. The search also meets bad encodings."""
    message = explained(error.message)
    value = re.match(r"Cannot read the [\w ]+ «(.*)»\.", message, re.DOTALL)
    if not (value or message == MALFORMED or re.search("CSV Error|state machine", message)):
        return error
    whole_value = value and re.compile(rf"(?<![\w.:/-]){re.escape(value[1])}" + r"(?![\w.:/-])" * (len(value[1]) < 200))
    rows = 0
    for file, number, line in ((name, *numbered) for name in text.files for numbered in text.lines(name)):
        rows += bool(line.strip()) and (number > 1 or line.startswith(("{", "[")))
        if whole_value and rows > getattr(error, "rows_before", -1) and whole_value.search(line):
            return TrailchainError(f"{file}, line {number}: {message}")
        if message == MALFORMED and not is_record(line):
            return TrailchainError(
                f"{file}, line {number} is not a JSON object: {line.strip()[:200]!r}. "
                "Give one object a line, or drop such rows with --skip-bad-rows."
            )
    return error
