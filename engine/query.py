"""`sql` and `load`: ad-hoc SQL over counts, a model or a log's trails, and saved files of either kind."""

import glob
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import duckdb

from trailchain.engine.backends.container import Saved, open_file
from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import identifier, literal
from trailchain.engine.base.api import public
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, check_output, is_stream, is_within
from trailchain.engine.base.options import Carrying, ReadOptions, Resources
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import SHOWN_ROWS, Result, Table, plain
from trailchain.engine.counts.count import checked_order, counts_of, counts_or_empty
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.counts_file import load_counts
from trailchain.engine.logs.kinds import Log, SavedFiles, SparkLog, kind_of
from trailchain.engine.models.model import Model, load_model
from trailchain.engine.trails.trails import trails_of

if TYPE_CHECKING:
    import pandas as pd

# A query is spared the counting of long histories, or the carrying of times, if it names no view that needs them.
_CATALOG = "show|describe|duckdb_|schema"
_NEEDS_HISTORY = re.compile(f"transitions|contexts|next_states|counts|about|{_CATALOG}", re.IGNORECASE)
_NEEDS_EVENTS = re.compile(f"events|{_CATALOG}", re.IGNORECASE)
_EXACT_TYPE = re.compile(r"\b(DECIMAL|U?HUGEINT|BIGNUM|FLOAT)\b")
_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|"(?:[^"]|"")*"|\$\$.*?\$\$|[\w.]+|\S)""", re.DOTALL)


class _Rows(Table):
    """Shown as a SQL shell would show them, since a null here need not be the reset state."""

    def cells(self, limit: int = SHOWN_ROWS) -> list[list[str]]:
        return [[self._cell(name, "") for name in self.columns], *super().cells(limit)[1:]]

    def to_pandas(self) -> "pd.DataFrame":
        """Keeps whole numbers whole beside a null, and makes floats of decimals only where that loses no digit."""
        import pandas as pd

        exact = {name for name, values in self.columns.items() if set(map(type, values)) == {int, type(None)}}
        floats = {name: plain(self.columns[name]) for name in self.exact if Decimal in map(type, self.columns[name])}
        columns = {**self.columns, **{name: values for name, values in floats.items() if str not in map(type, values)}}
        return pd.DataFrame({n: pd.Series(v, dtype=object if n in exact else None) for n, v in columns.items()})

    def _cell(self, value: Any, spec: str) -> str:
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False)
        return super()._cell("NULL" if value is None else value, spec if isinstance(value, float) else "")


@dataclass(frozen=True, repr=False)
class Answer(Result):
    """The rows of a query. `exact` gives the SQL type of columns whose values do not tell it."""

    columns: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]
    exact: Mapping[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()  # that the query read

    def parts(self) -> list[str | Table]:
        values = {name: [row[place] for row in self.rows] for place, name in enumerate(self.columns)}
        numeric = {
            name: any(type(value) in (int, float, Decimal) for value in values[name][:SHOWN_ROWS]) for name in values
        }
        return [_Rows("", values, {name: ".10g" * numeric[name] for name in values}, exact=self.exact)]

    def to_dict(self) -> dict[str, Any]:
        return {"columns": list(self.columns), "rows": self.main_table().records()}


@public
def sql(
    source: Log | Model,
    query: str,
    *,
    connection: duckdb.DuckDBPyConnection | None = None,
    max_order: int | None = None,
    force: bool = False,
    **options: Unpack[Carrying],
) -> Answer:
    """Queries the views of Counts, a Model, their files, or a log, which also has the views `trails` and `events`.

    On a `connection` of your own, the query also sees your tables, and `source` may be the name of one.
    `max_order` is the longest history in the views, 5 by default. With `force`, a COPY may replace a file.
    """
    reading = ReadOptions.of(options)
    checked_order(max_order)
    if connection is not None and isinstance(source, str):
        source = _table_or_name(connection, source)
    source = source if isinstance(source, Model) else kind_of(source, reading)
    as_saved = max_order is None and reading.given() == reading.given(Resources)
    _refuse_writing_over(query, [*getattr(source, "files", ()), *([Path(reading.map)] if reading.map else [])])
    if isinstance(source, SavedFiles) and len(source.files) == 1:
        saved = open_file(source.files[0], db=Database(reading.memory_limit))
        if as_saved and connection is None:
            saved.seal()
            with saved.db.running(query) as sealed:
                return _answer(sealed, query)
        source = _loaded(saved)
    # The views are written afresh, so a stranger's never run where they could reach other files.
    db = Database(reading.memory_limit)
    file = db.scratch / "views.duckdb"
    if isinstance(source, Model):
        if not as_saved:
            raise TrailchainError("A model is already fitted, so --max-order and the reading options cannot apply.")
        source.save(file)
    elif isinstance(source, SavedFiles | Counts | SparkLog):
        counts_or_empty(source, max_order, reading).write(file)
    else:
        # A caller's own table of that name is what their queries have always meant by it.
        with_events = bool(_NEEDS_EVENTS.search(query)) and not (connection and _has_table(connection, "events"))
        _write_log(source, file, max_order if _NEEDS_HISTORY.search(query) else 1, reading, with_events)
    db.execute("call enable_logging('FileSystem')")  # a query can work out the names of the files that it reads
    with db.running(query) as own, _searching(connection or own, file):
        answer = _answer(connection or own, query)
    read = db.execute("select distinct path from duckdb_logs_parsed('FileSystem') where op = 'READ'")
    return replace(answer, files=tuple(Path(name) for (name,) in read))


def files_named(query: str) -> tuple[list[Path], list[Path]]:
    """The existing files that a query names to read, and the files and folders that it names to write."""
    tokens = list(filter(None, _TOKEN.findall(query)))
    writes = not {"copy", "export"}.isdisjoint(map(str.lower, tokens))
    read, written = [], []
    for before, token, after in zip(map(str.lower, tokens), tokens[1:], [*tokens[2:], ""], strict=False):
        name = token[1:-1].replace(token[0] * 2, token[0]) if token[0] in "'\"" else token.strip("$")
        if writes and before in ("to", "database"):
            if token == "(" or after.startswith("'") or name.lower().startswith("file:"):
                raise TrailchainError("COPY takes a plain file name here, so that it cannot replace an input.")
            written.append(name)
        elif before in ("from", "join", "(", "[", ",") and re.search(r"\.\w+$", name):
            read += glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207 (may be absolute)
    return list(map(Path, read)), [path for name in written if (path := Path(name).expanduser()).exists()]


def _refuse_writing_over(query: str, inputs: list[Path]) -> None:
    read, written = files_named(query)
    for target, file in product(written, [*inputs, *read]):
        if file.exists() and is_within(file, target):
            raise TrailchainError(f"The query could replace {file}, which is an input of this run. Write elsewhere.")
    for target in filter(lambda target: target.is_dir() or not is_stream(target), written):
        # DuckDB drafts a file under this name, and then puts it in the place of a link.
        if target.is_file() and (target.is_symlink() or target.with_name(f"tmp_{target.name}").exists()):
            raise TrailchainError(f"COPY would damage the link {target}, or tmp_{target.name}. Use -o in its place.")
        for file in filter(Path.is_file, [target, *target.rglob("*")]):
            check_output(file, lambda _: False)


def _table_or_name(connection: duckdb.DuckDBPyConnection, name: str) -> Log:
    if re.search(r"[/*]", name) or Path(name).exists():
        return name
    if not _has_table(connection, name):
        raise TrailchainError(f"{name!r} is neither a file nor a table of this connection.")
    return connection.table(name)


def _has_table(connection: duckdb.DuckDBPyConnection, name: str) -> bool:
    try:
        return connection.table(name) is not None
    except duckdb.Error:
        return False


def _write_log(log: Log, file: Path, max_order: int | None, options: ReadOptions, with_events: bool) -> None:
    read = trails_of(log, options, times=with_events)
    names = ["trails", "events"] if with_events else ["trails"]
    views = {name: read.view(name, "numbered_trails", "labels") for name in names}
    script = ";\n".join(f"create view {name} as\n{select}" for name, select in views.items())
    counts_of(read, max_order, ReadOptions()).write(file, {"numbered_trails": f"from {read.relation}"}, script)


@contextmanager
def _searching(connection: duckdb.DuckDBPyConnection, file: Path) -> Iterator[None]:
    """Puts the file's views first on the search path for a while, and leaves the connection as it was."""
    if len({connection.execute("select txid_current()").fetchall()[0] for _ in range(2)}) == 1:
        raise TrailchainError("The connection has a transaction open. Commit it first.")
    [(path, database, schema)] = connection.execute(
        "select current_setting('search_path'), current_database(), current_schema()"
    ).fetchall()
    catalog = f"trailchain_{uuid.uuid4().hex[:12]}"
    connection.execute(f"attach {literal(str(file))} as {catalog} (read_only)")
    try:
        theirs = ",".join(filter(None, [f"{identifier(database)}.{identifier(schema)}", path]))
        connection.execute(f"set search_path = {literal(f'{catalog}.main,{theirs}')}")
        yield
    finally:
        # A schema with no catalog is looked for in the default one, so that must be the caller's again first.
        connection.execute("reset search_path" + f"; set search_path = {literal(path)}" * bool(path))
        connection.execute(f"detach {catalog}")


def _answer(connection: duckdb.DuckDBPyConnection, query: str) -> Answer:
    stage("running the query")
    if not connection.extract_statements(query):
        raise TrailchainError("The query is empty. Try `show tables`.")
    try:
        result = connection.execute(query)
        names, types = zip(*((name, str(sql_type)) for name, sql_type, *_ in result.description), strict=True)
        rows = result.fetchall()
    except (duckdb.NotSupportedError, duckdb.IntegrityError) as error:
        raise TrailchainError(str(error)) from error
    except duckdb.CatalogException as error:
        if not (missing := re.search("name (trails|events) does not exist", str(error))):
            raise
        raise TrailchainError(
            f"Counts and models keep no `{missing[1]}`. To query them, name the log itself."
        ) from error
    columns: list[str] = []
    for name in names:
        columns.append(next(c for c in (name, *(f"{name}_{n}" for n in range(1, len(names) + 1))) if c not in columns))
    exact = {
        name: sql_type
        for name, sql_type in zip(columns, types, strict=True)
        if not rows or _EXACT_TYPE.search(sql_type)
    }
    return Answer(tuple(columns), rows, exact)


@public
def load(file: PathLike, **options: Unpack[Resources]) -> Counts | Model:
    """Reads saved counts or a saved model. The file is not kept open."""
    reading = ReadOptions.of(options)
    saved = open_file(file, db=Database(reading.memory_limit))
    reading.refuse(["memory_limit"] if saved.kind == "model" else [], "a model is held in memory")
    return _loaded(saved)


def _loaded(saved: Saved) -> Counts | Model:
    return load_counts(saved) if saved.kind == "counts" else load_model(saved)
