"""Files or a Spark frame as a view of events."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from trailchain.engine.backends.spark import Cluster
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.locations import find_files, names_files
from trailchain.engine.logs.names import USUAL_NAMES, simplified
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.store.finding import is_spark_frame
from trailchain.engine.warehouse.pipeline import event_columns, without_none

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class SparkEvents:
    view: str
    files: tuple[Path, ...]
    timed: bool
    order_keys: int
    ordered: bool  # whether something orders equal times


def read_events(cluster: Cluster, log: Any, options: ReadOptions) -> SparkEvents:
    files: tuple[Path, ...] = ()
    file_order: list[str] = []
    if is_spark_frame(log):
        # A view of the frame itself would free its cache when dropped.
        frame = log.selectExpr("*", "0 as _position")
    elif names_files(log):
        names = [str(name) for name in (log if isinstance(log, list | tuple) else [log])]
        local = [name for name in names if "://" not in name]
        files = find_files(local) if local else ()
        frame = _open(cluster.session, files, [name for name in names if "://" in name])
        file_order = ["_file"] if "_file" in frame.columns else []
    else:
        raise TrailchainError(f"--engine spark reads files and Spark frames, not a {type(log).__name__}.")
    columns = [name for name in frame.columns if name not in ("_position", *file_order)]
    options = _with_columns(options, columns)
    if not (options.time or options.order_by or names_files(log)):
        raise TrailchainError("A frame's rows have no order of their own. Name a column with --time or --order-by.")

    def type_of(sql: str) -> str:
        return str(frame.selectExpr(sql).schema[0].dataType.simpleString())

    values = event_columns(options, "spark", columns)
    if values["time"] and not options.time_format:
        if not (kind := type_of(values["time"])).startswith(("timestamp", "date", "string")):
            raise TrailchainError(f"The time is a {kind}. On Spark, give its unit: --time-format s, ms, us or ns.")
        values["text_time"] = kind == "string"
    # Text that stands for numbers is ordered as those, so that 9 comes before 10.
    keys = [[f"try_cast({key} as double)", key] if type_of(key) == "string" else [key] for key in values["order_by"]]
    values |= {"order_by": [key for pair in keys for key in pair] + file_order, "position": "_position"}
    view = cluster.view("warehouse/events", table=cluster.register(frame, "log"), **values)
    ordered = bool(options.order_by) or names_files(log)
    return SparkEvents(view, files, bool(options.time), len(values["order_by"]), ordered)


def _open(session: Any, files: tuple[Path, ...], addresses: list[str]) -> Any:
    """The files' own columns, and those that give the order of files and rows."""
    paths = ["".join("\\" * (c in "\\*?[]{}") + c for c in str(file.absolute())) for file in files] + addresses
    suffixes = {Path(path.lower().removesuffix(".gz")).suffix for path in paths}
    if suffixes <= {".parquet", ""}:
        frame, position = session.read.parquet(*paths), "_metadata.row_index as _position"
    elif len(suffixes) == 1 and (delimiter := _DELIMITERS.get(suffixes.pop())):
        strictly = {"mode": "FAILFAST", "enforceSchema": False, "multiLine": True, "escape": '"'}
        # With multiLine, Spark would read each path as a glob a second time to find the header.
        header = session.read.csv(paths, sep=delimiter, header=True, escape='"').schema
        frame = session.read.csv(paths, header, sep=delimiter, header=True, **strictly)
        position = "monotonically_increasing_id() as _position"
    else:
        raise TrailchainError("--engine spark reads Parquet, CSV or TSV. In Python, pass any Spark frame.")
    if len(files) == 1 and not addresses:
        return frame.selectExpr("*", position)
    return _with_file_numbers(session, frame.selectExpr("*", position, "_metadata.file_path as _path"))


def _with_file_numbers(session: Any, frame: Any) -> Any:
    """A number is much lighter to sort with each event than a path."""
    import pyarrow as pa

    paths = frame.select("_path").distinct().toArrow()["_path"].to_pylist()
    paths.sort(key=lambda path: unquote(path).split("/"))
    numbers = pa.table({"_path": pa.array(paths, pa.string()), "_file": pa.array(range(len(paths)), pa.int32())})
    return frame.join(session.createDataFrame(numbers).hint("broadcast"), "_path").drop("_path")


def _with_columns(options: ReadOptions, columns: list[str]) -> ReadOptions:
    """Columns that were left out are found by their usual names."""
    roles = ("user", "session", "time", "state")
    taken = {str(getattr(options, role)).lower() for role in (*roles, "order_by")}
    found: dict[str, Any] = {}
    for role in (role for role in roles if getattr(options, role) is None):
        tiers = ([c for c in columns if simplified(c) in tier and c.lower() not in taken] for tier in USUAL_NAMES[role])
        names = next(filter(None, tiers), [])
        if len(names) > 1:
            raise TrailchainError(f"The {role} could be any of {listing(names)}. Choose with {flag(role)}.")
        if names:
            found[role] = names[0]
    options = replace(options, **found)
    absent = {"user": not (options.user or options.session), "state": not options.state}
    for role, missing in (absent | {"time": not (options.time or options.order_by)}).items():
        if missing:
            advice = ", or say --time none" if role == "time" else ""
            raise TrailchainError(f"Name the {role} column with {flag(role)}{advice}. The log has {listing(columns)}.")
    if found:
        note("Using " + " ".join(f"{flag(role)} {name}" for role, name in found.items()))
    return without_none(options)
