"""Files and frames as one table: their own columns, and `_position` for file order."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.errors import TrailchainError


def exact_names(files: Sequence[Path]) -> list[str]:
    """DuckDB reads every name as a glob."""
    return [glob.escape(str(file.absolute())) for file in files]


def open_files(db: Database, files: Sequence[Path]) -> str:
    if not any(file.stat().st_size for file in files):
        raise TrailchainError(f"{files[0]} is empty. Name a log that holds events.")
    if all(file.suffix.lower() == ".parquet" for file in files):
        sizes = dict(db.rows("logs/parquet_sizes", files=exact_names(files)))
        rows = [sizes[str(file.absolute())] for file in files]
        return db.view("logs/parquet", files=exact_names(files), offsets=[sum(rows[:i]) for i in range(len(rows))])
    return db.view("logs/positioned", table=db.table("logs/csv", files=exact_names(files)))


def open_frame(db: Database, frame: Any) -> str:
    return db.view("logs/positioned", table=db.table("logs/copy", relation=db.register(frame)))
