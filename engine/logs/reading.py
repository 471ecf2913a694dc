"""Opens a log of any kind."""

from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.events import read_events
from trailchain.engine.logs.finding import find_files, names_files
from trailchain.engine.logs.lines import read_lines, read_lists
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.logs.tables import open_files, open_frame


def read_log(db: Database, log: Any, options: ReadOptions) -> Events | Paths:
    if options.format not in (None, "events", "trails"):
        raise TrailchainError(f"Unknown --format {options.format!r}. Choose events or trails.")
    if names_files(log):
        files = find_files(log)
        if options.format == "trails":
            return read_lines(db, files, options)
        return read_events(db, open_files(db, files), files, options)
    if isinstance(log, list | tuple):
        return read_lists(db, log)
    return read_events(db, open_frame(db, log), (), options)
