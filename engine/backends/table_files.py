"""Tables written as CSV or Parquet."""

from collections.abc import Iterable
from pathlib import Path

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import literal, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, writing
from trailchain.engine.base.results import Table

_COPY_OPTIONS = {".csv": "format csv, header", ".parquet": "format parquet"}


def check_table_name(output: PathLike) -> None:
    if Path(output).suffix.lower() not in _COPY_OPTIONS:
        raise TrailchainError(f"Cannot tell what to write in {output}. End its name with .csv or .parquet.")


def write_table(table: Table, output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    db = Database()
    db.execute("set pandas_analyze_sample = 1_000_000_000")
    write_relation(db, db.register(table.to_pandas()), output, inputs)


def write_relation(db: Database, relation: str, output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    check_table_name(output)
    suffix = Path(output).suffix.lower()
    query = relation
    if suffix == ".csv":
        query = f"({render('output/spreadsheet_safe', relation=relation, columns=db.columns(relation))})"
    with writing(output, inputs) as draft:
        db.execute(f"copy {query} to {literal(str(draft))} ({_COPY_OPTIONS[suffix]})")
