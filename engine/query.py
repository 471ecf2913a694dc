"""Ad-hoc SQL over counts, a model or a log's trails."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from trailchain.engine.backends.container import open_file, open_sealed
from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import identifier, literal, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import SHOWN_ROWS, Result, Table
from trailchain.engine.counts.building import trails
from trailchain.engine.counts.count import counts_of
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.counts_file import load_counts
from trailchain.engine.counts.provenance import RESOURCES
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.models.model import Model, load_model
from trailchain.engine.store.counts_file import write_counts
from trailchain.engine.store.finding import on_spark, saved_files

if TYPE_CHECKING:
    import pandas as pd

# A query that names none of these is spared the counting of long histories.
_NEEDS_HISTORY = re.compile(
    r"transitions|contexts|next_states|counts|about|show|describe|duckdb_|schema", re.IGNORECASE
)


class _Rows(Table):
    """Shown as a SQL shell would show them, since a null here need not be the reset state."""

    def cells(self, limit: int = SHOWN_ROWS) -> list[list[str]]:
        return [[self._cell(name, "") for name in self.columns], *super().cells(limit)[1:]]

    def to_pandas(self) -> "pd.DataFrame":
        """Left to itself, pandas would round whole numbers that stand beside a null."""
        import pandas as pd

        exact = {name for name, values in self.columns.items() if set(map(type, values)) == {int, type(None)}}
        return pd.DataFrame({n: pd.Series(v, dtype=object if n in exact else None) for n, v in self.columns.items()})

    def _cell(self, value: Any, spec: str) -> str:
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False)
        return super()._cell("NULL" if value is None else value, spec if isinstance(value, float) else "")


@dataclass(frozen=True, repr=False)
class Answer(Result):
    """The rows of a query."""

    columns: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]

    def parts(self) -> list[str | Table]:
        values = {name: [row[place] for row in self.rows] for place, name in enumerate(self.columns)}
        numeric = {name: any(type(value) in (int, float) for value in values[name][:SHOWN_ROWS]) for name in values}
        return [_Rows("", values, {name: ".10g" * numeric[name] for name in values})]

    def to_dict(self) -> dict[str, Any]:
        return {"columns": list(self.columns), "rows": self.tables()[0].records()}


def sql(
    source: Any,
    query: str,
    *,
    connection: duckdb.DuckDBPyConnection | None = None,
    max_order: int | None = None,
    **options: Any,
) -> Answer:
    """Queries the views of Counts, a Model, their files, or a log, which also has the view `trails`.

    On a `connection` of your own, the query also sees your tables, and `source` may be the name of one.
    """
    reading = ReadOptions.of(options)
    db = Database(reading.memory_limit, reading.threads)
    if connection is not None and isinstance(source, str):
        source = _table_or_name(connection, source)
    files = saved_files(source)
    as_saved = max_order is None and reading.given().keys() <= RESOURCES
    if len(files) == 1 and as_saved and connection is None:
        open_sealed(db, files[0])
        with db.running(query) as sealed:
            return _answer(sealed, query)
    # The views are written afresh, so a stranger's never run where they could reach other files.
    file = Path(db.scratch, "views.duckdb")
    if len(files) == 1 and (saved := open_file(files[0])).kind == "model":
        source = load_model(saved)
    if isinstance(source, Model):
        if not as_saved:
            raise TrailchainError("A model is already fitted, so --max-order and the reading options cannot apply.")
        source.save(file)
    elif files or isinstance(source, Counts) or on_spark(source, reading):
        write_counts(counts_of(source, max_order, options), file)
    else:
        _write_log(source, file, max_order if _NEEDS_HISTORY.search(query) else 1, options)
    with db.running(query) as own, _searching(connection or own, file):
        return _answer(connection or own, query)


def _table_or_name(connection: duckdb.DuckDBPyConnection, name: str) -> Any:
    try:
        return name if re.search(r"[/*]", name) or Path(name).exists() else connection.table(name)
    except duckdb.Error as error:
        raise TrailchainError(f"{name!r} is neither a file nor a table of this connection.") from error


def _write_log(log: Any, file: Path, max_order: int | None, options: dict[str, Any]) -> None:
    read = trails(log, **options)
    extras = [name for name in ("tag", "event_values") if name in read.db.columns(read.relation)]
    tables = {"numbered_trails": f"select * from {read.relation}"}
    write_counts(counts_of(read, max_order, {}), file, tables, render("store/trails_view", extras=extras))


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
        names, rows = [column[0] for column in result.description], result.fetchall()
    except (duckdb.NotSupportedError, duckdb.IntegrityError) as error:
        raise TrailchainError(str(error)) from error
    except duckdb.CatalogException as error:
        if "name trails does not exist" not in str(error):
            raise
        raise TrailchainError("Counts and models keep no `trails`. To query them, name the log itself.") from error
    columns: list[str] = []
    for name in names:
        columns.append(next(c for c in (name, *(f"{name}_{n}" for n in range(1, len(names) + 1))) if c not in columns))
    if Decimal in {type(value) for row in rows for value in row}:
        rows = [tuple(float(value) if isinstance(value, Decimal) else value for value in row) for row in rows]
    return Answer(tuple(columns), rows)


def load(file: PathLike) -> Counts | Model:
    """Reads saved counts or a saved model. The file is not kept open."""
    saved = open_file(file)
    return load_counts(saved) if saved.kind == "counts" else load_model(saved)
