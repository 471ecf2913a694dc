"""Tells saved counts and models from logs."""

from pathlib import Path
from typing import Any

from trailchain.engine.backends.container import is_database, open_file
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.locations import find_files, names_files
from trailchain.engine.logs.options import ReadOptions


def saved_files(log: Any) -> tuple[Path, ...]:
    """The DuckDB files that `log` names. They cannot be mixed with other files."""
    if not names_files(log) or "://" in str(log):
        return ()
    files = find_files(log)
    saved = tuple(filter(is_database, files))
    if saved and len(saved) < len(files):
        other = next(file for file in files if file not in saved)
        raise TrailchainError(f"{saved[0]} is a DuckDB file but {other} is not. Name only logs, or only saved counts.")
    return saved


def is_spark_frame(log: Any) -> bool:
    return type(log).__module__.startswith("pyspark.")


def on_spark(log: Any, options: ReadOptions) -> bool:
    return options.engine == "spark" or is_spark_frame(log)


def require_trails(log: Any, options: ReadOptions) -> None:
    """Refuses whatever cannot give whole trails."""
    if on_spark(log, options):
        raise TrailchainError(
            "This needs whole trails, and only counts come back from Spark. "
            "Write the events, or a sample of the users, to Parquet and read that without --engine spark."
        )
    files = saved_files(log)
    if files and open_file(files[0]).kind == "model":
        raise TrailchainError(f"{files[0]} is a saved model, but a log must go here.")
    if files or hasattr(log, "provenance"):
        raise TrailchainError(
            f"This needs whole trails, and {files[0] if files else 'a Counts object'} holds only counts: they do not "
            "tell which steps belong to one trail or one user. Name the log itself."
        )
