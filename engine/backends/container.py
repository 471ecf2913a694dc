"""The DuckDB file that holds counts or a model: plain tables, views that explain them, and a row about the file."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import duckdb

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import identifier, literal, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, check_output, refuse_table_name, writing

Kind = Literal["counts", "model"]

FORMATS: Mapping[str, int] = {"counts": 2, "model": 2}
# DuckDB 1.2 and later open this storage version. Small blocks keep a small model small.
_STORAGE = "storage_version 'v1.2.0', block_size 16384"
_DESCRIPTIONS = {"counts": "saved counts", "model": "a saved model"}


class DamagedFile(TrailchainError):
    @classmethod
    def of(cls, path: Path, cause: object) -> "DamagedFile":
        first_line = str(getattr(cause, "message", cause)).partition("\n")[0].rstrip(".")
        return cls(f"{path} is damaged ({first_line}). Copy it again, or make it again from the log.")


@dataclass(frozen=True)
class Saved:
    """A file that has been looked over. `tables` are those that hold nothing but data."""

    path: Path
    kind: Kind
    format: int
    metadata: Mapping[str, Any]
    tables: frozenset[str]

    def copy(self, db: Database, table: str, columns: Mapping[str, str]) -> str:
        """Copies columns, given as name and SQL type, into a new table of `db`. The file is not kept open."""
        if table not in self.tables:
            raise DamagedFile.of(self.path, f"it has no plain table called {table}")
        with self.reading(), db.attached(self.path, "type duckdb, read_only") as catalog:
            return db.table("store/copied", relation=f"{catalog}.main.{identifier(table)}", columns=columns)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Puts a missing key, a wrong type or a failed query down to damage."""
        with _blaming(self.path):
            yield


def save_file(
    db: Database,
    output: PathLike,
    kind: Kind,
    metadata: Mapping[str, Any],
    tables: Mapping[str, str],
    script: str,
    inputs: Iterable[PathLike] = (),
) -> None:
    """`tables` gives each table's name and its SELECT on `db`. `script` then runs in the file, to add its views."""
    refuse_table_name(check_output(output, inputs), ".duckdb")
    about = render("store/about", kind=kind, format=FORMATS[kind], metadata=json.dumps(metadata, allow_nan=False))
    with writing(output) as draft, db.attached(draft, f"type duckdb, {_STORAGE}") as catalog:
        for name, query in {"about": about, **tables}.items():
            db.execute(f"create table {catalog}.{identifier(name)} as\n{query}")
        try:
            db.execute(f"use {catalog};\n{script};\ncheckpoint {catalog};\nuse memory")
        finally:
            db.execute("use memory")


def is_database(path: Path) -> bool:
    """Whether the file starts as DuckDB's files do, whatever its name."""
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def open_file(file: PathLike, kind: Kind | None = None) -> Saved:
    return open_sealed(Database(), file, kind)


def open_sealed(db: Database, file: PathLike, kind: Kind | None = None) -> Saved:
    """Makes the file, read-only, the default catalog of `db`, which from now on can reach no other file."""
    path = Path(file).expanduser()
    wanted = _DESCRIPTIONS[kind] if kind else "saved counts or a saved model"
    if not path.is_file():
        raise TrailchainError(f"There is no file {path}. Name {wanted}.")
    foreign = TrailchainError(f"{path} is not {wanted}. `trailchain count -o` and `trailchain fit -o` make these.")
    if not is_database(path):
        raise foreign
    db.execute(render("store/seal", path=str(path.resolve())))
    with _blaming(path):
        db.execute(f"attach {literal(str(path.resolve()))} as saved (type duckdb, read_only)")
        tables = frozenset(name for (name,) in db.rows("store/plain_tables", catalog="saved"))
    if "about" not in tables:
        raise foreign
    with _blaming(path):
        [(found, number)] = db.execute("select kind::varchar, format::integer from saved.main.about")
        newer = found not in FORMATS or number > FORMATS[found]
    if newer:
        raise TrailchainError(
            f"{path} holds {found} of format {number}, which is newer than this version of trailchain reads "
            f"({', '.join(f'{name} format {most}' for name, most in FORMATS.items())}). Upgrade trailchain."
        )
    if kind not in (None, found):
        raise TrailchainError(f"{path} is {_DESCRIPTIONS[found]}, but {wanted} must go here.")
    with _blaming(path):
        [(metadata,)] = db.execute("select metadata::varchar from saved.main.about")
        db.execute("use saved")
        return Saved(path, found, number, dict(json.loads(metadata)), tables)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except DamagedFile:
        raise
    except (TrailchainError, duckdb.Error, AttributeError, LookupError, TypeError, ValueError) as error:
        if isinstance(error.__cause__, duckdb.OutOfMemoryException):
            raise
        if "lock on file" in str(error) or "file handle conflict" in str(error):
            raise TrailchainError(f"{path} is open for writing elsewhere. Close it, or open it read-only.") from error
        raise DamagedFile.of(path, f"{error} is missing" if isinstance(error, KeyError) else error) from error
