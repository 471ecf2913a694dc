"""The one place that runs SQL on DuckDB."""

import itertools
import json
import math
import re
import shutil
import signal
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from trailchain.engine.backends.templates import literal, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import logger

_SIZE_UNITS = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
SMALLEST_MEMORY_LIMIT = 100_000_000
# The rest of --memory-limit is for the arrays that Python works on.
DUCKDB_SHARE_OF_MEMORY = 0.75
RETRIES_WITH_MORE_SHARDS = 2
# Their cause is the data, an expression or the machine, never the engine's own state.
_USER_ERRORS = (duckdb.DataError, duckdb.OperationalError, duckdb.ProgrammingError, duckdb.PermissionException)


class OutOfRoomError(TrailchainError):
    """Memory or temporary disk space ran out."""


class Database:
    """A private in-memory database, in UTC, that spills to a temporary folder and downloads nothing.

    Methods take the name of a template in sql/ and its variables. They may be called from several threads.
    """

    def __init__(self, memory_limit: str | None = None, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise TrailchainError(f"--threads must be at least 1, not {threads}.")
        config: dict[str, Any] = {"autoinstall_known_extensions": False}
        if memory_limit is not None:
            if _bytes(memory_limit) < SMALLEST_MEMORY_LIMIT:
                raise TrailchainError(f"--memory-limit {memory_limit} is too small. Allow at least 100MB.")
            config["memory_limit"] = f"{int(_bytes(memory_limit) * DUCKDB_SHARE_OF_MEMORY)}B"
        if threads is not None:
            config["threads"] = threads
        self.scratch = config["temp_directory"] = tempfile.mkdtemp(prefix="trailchain-")
        self.connection = duckdb.connect(config=config)
        weakref.finalize(self, _close, self.connection, self.scratch)
        self._numbers = itertools.count(1)
        self._busy = threading.RLock()
        self.execute("set enable_progress_bar = false; set global TimeZone = 'UTC'")
        [(self.threads, memory)] = self.execute("select current_setting('threads'), current_setting('memory_limit')")
        self.memory = _bytes(memory)

    @contextmanager
    def running(self, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """Lends the connection to run this SQL, and turns its failures into the errors that users see."""
        logger.debug("%s;", sql)
        with self._busy, interruptible(self.connection.interrupt):
            try:
                yield self.connection
            except duckdb.OutOfMemoryException as error:
                cause = _cause(error).partition("\n")[0]
                raise OutOfRoomError(f"Out of room: {cause}. Raise --memory-limit or lower --threads.") from error
            except _USER_ERRORS as error:
                raise TrailchainError(_cause(error)) from error
            except UnicodeDecodeError as error:  # DuckDB cut its message in the middle of a character
                raise TrailchainError(_cause(error.object.decode(errors="replace"))) from None

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        with self.running(sql) as connection:
            return connection.execute(sql).fetchall()

    def rows(self, template: str, /, **values: Any) -> list[tuple[Any, ...]]:
        return self.execute(render(template, **values))

    def arrays(self, template: str, /, **values: Any) -> dict[str, Any]:
        with self.running(sql := render(template, **values)) as connection:
            # A relation is fetched by all threads; the result of execute() is streamed by one.
            return dict(connection.sql(sql).fetchnumpy())

    def name(self, template: str) -> str:
        return f"{template.rpartition('/')[2]}_{next(self._numbers)}"

    def view(self, template: str, /, **values: Any) -> str:
        name = self.name(template)
        self.execute(f"create view {name} as\n{render(template, **values)}")
        return name

    def table(self, template: str, /, **values: Any) -> str:
        name = self.name(template)
        self.execute(f"create table {name} as\n{render(template, **values)}")
        return name

    def table_in_shards(self, template: str, needed_bytes: int, /, **values: Any) -> str:
        """For a query that cannot spill: runs it for each `shard` of as many `shards` as make it fit in memory."""
        name, shards = self.name(template), max(1, math.ceil(needed_bytes / self.memory))
        for retries in itertools.count():
            try:
                for shard in range(shards):
                    verb = f"insert into {name}" if shard else f"create or replace table {name} as"
                    self.execute(f"{verb}\n{render(template, shards=shards, shard=shard, **values)}")
                break
            except OutOfRoomError:
                if retries == RETRIES_WITH_MORE_SHARDS:
                    raise
                shards *= 3
        return name

    @contextmanager
    def making_room(self) -> Iterator[None]:
        """Has DuckDB move its tables to disk for a while, so that Python's arrays can have the memory."""
        self.execute(f"set memory_limit = '{max(self.memory // 3, min(self.memory, SMALLEST_MEMORY_LIMIT))}B'")
        try:
            yield
        finally:
            self.execute(f"set memory_limit = '{self.memory}B'")

    def register(self, data: Any) -> str:
        """Makes a frame, an Arrow table or a dict of NumPy arrays visible to SQL, without copying it."""
        name = self.name("data")
        self.connection.register(name, data)
        return name

    def constants(self, values: Sequence[Any], sql_type: str) -> str:
        """A table of (id, value), numbered from 0. Unlike `register`, this never imports pandas."""
        name = self.name("constants")
        items = f"from_json({literal(json.dumps(values))}, {literal(json.dumps([sql_type]))})"
        self.execute(f"create table {name} as select unnest(range({len(values)})) as id, unnest({items}) as value")
        return name

    def columns(self, relation: str) -> dict[str, str]:
        """The name and type of each column."""
        return {name: sql_type for name, sql_type, *_ in self.execute(f"describe {relation}")}

    def drop(self, table: str) -> None:
        self.execute(f"drop table {table}")


def _close(connection: duckdb.DuckDBPyConnection, scratch: str) -> None:
    connection.close()
    shutil.rmtree(scratch, ignore_errors=True)


def _cause(error: Exception | str) -> str:
    """DuckDB's message without its error class or its echo of the query."""
    return re.sub(r"^[A-Za-z ]+ Error: ", "", str(error).split("\n\nLINE ")[0]).strip()


def _bytes(size: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*", str(size).lower())
    if not match or match[2] not in _SIZE_UNITS:
        raise TrailchainError(f"Cannot read --memory-limit {size!r}. Write it like 2GB or 500MB.")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


@contextmanager
def interruptible(cancel: Callable[[], None]) -> Iterator[None]:
    """Calls `cancel` on a signal that Python would raise KeyboardInterrupt for, and raises that in the end.

    Left to itself, DuckDB waits for its threads to finish their tasks, which for one long scan is the whole query.
    """
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        cancel()
        raise KeyboardInterrupt

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    signals = [number for number in handled if signal.getsignal(number) is signal.default_int_handler]
    for number in signals:
        signal.signal(number, stop)
    try:
        yield
    except Exception:
        if stopped:
            raise KeyboardInterrupt from None
        raise
    finally:
        for number in signals:
            signal.signal(number, signal.default_int_handler)
