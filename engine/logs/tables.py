"""Parquet files and frames as sources."""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from trailchain.engine.backends.duck import Database
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.source import Source, name_columns
from trailchain.engine.logs.text_files import exact_names


def open_parquet(db: Database, files: Sequence[Path]) -> Source:
    names = exact_names(files)
    sizes = dict(db.rows("logs/parquet_sizes", files=names))
    offsets = [0, *itertools.accumulate(sizes[str(file.absolute())] for file in files[:-1])]
    own = db.columns(db.view("logs/parquet", files=names, offsets=offsets, of_file={}))
    return Source(db.view("logs/parquet", files=names, offsets=offsets, of_file=name_columns(files, list(own))))


class _Stream:
    """A relation's rows, as Arrow data. The relation runs on its own connection, where nothing is made or set."""

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        self.relation = relation

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.relation.__arrow_c_stream__()


def open_frame(db: Database, frame: Any) -> Source:
    read_once = isinstance(frame, duckdb.DuckDBPyRelation) or hasattr(frame, "read_next_batch")
    if isinstance(frame, duckdb.DuckDBPyRelation):
        frame = _Stream(frame)
    elif "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    try:
        source = Source(db.register(frame))
    except duckdb.Error as error:
        raise TrailchainError(
            f"Cannot read this {type(frame).__name__} as a log ({str(error).splitlines()[0]}). "
            "Pass files, a pandas or Polars frame, an Arrow table, a DuckDB relation or a list of lists."
        ) from error
    return source.positioned(db) if read_once else source
