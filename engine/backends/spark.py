"""The one place that runs SQL on Spark."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import logger

EVENTS_PER_PARTITION = 2_500_000


def session_of(frame: Any = None) -> Any:
    """The frame's session, the running one, or a new one as spark-defaults.conf and PYSPARK_SUBMIT_ARGS describe it."""
    try:
        import pyarrow  # noqa: F401 (counts come back as Arrow)
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise TrailchainError(f"Spark needs {error.name}. Install trailchain with its extra [spark].") from error
    with _plain_errors():
        return SparkSession.builder.getOrCreate() if frame is None else frame.sparkSession


class Cluster:
    """Temporary views on a user's session. No setting is changed."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.views: list[str] = []

    def register(self, frame: Any, name: str) -> str:
        name = f"{name}_{uuid.uuid4().hex[:12]}"
        frame.createTempView(name)
        self.views.append(name)
        return name

    def constants(self, columns: Mapping[str, Sequence[Any]]) -> str:
        """A view of these columns, which hold text or a range."""
        import pyarrow as pa

        table = pa.table(
            {name: pa.array(c, pa.int32() if isinstance(c, range) else pa.string()) for name, c in columns.items()}
        )
        return self.register(self.session.createDataFrame(table), "constants")

    def frame(self, template: str, /, **values: Any) -> Any:
        sql = render(template, "spark", **values)
        logger.debug("%s;", sql)
        return self.session.sql(sql)

    def view(self, template: str, /, **values: Any) -> str:
        return self.register(self.frame(template, **values), template.rpartition("/")[2])

    def cached(self, template: str, events: int, /, **values: Any) -> str:
        """A view that is cached until it is dropped. Spark would not merge its small partitions by itself."""
        partitions = max(self.session.sparkContext.defaultParallelism, events // EVENTS_PER_PARTITION)
        return self.register(self.frame(template, **values).coalesce(partitions).persist(), template.rpartition("/")[2])

    def rows(self, template: str, /, **values: Any) -> list[tuple[Any, ...]]:
        columns = self.frame(template, **values).toArrow().columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))


@contextmanager
def working_on(session: Any) -> Iterator[Cluster]:
    cluster = Cluster(session)
    try:
        with _plain_errors():
            yield cluster
    finally:
        for view in reversed(cluster.views):
            session.catalog.dropTempView(view)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Spark's own message, without the plan and the Java stack that follow it."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        lines = str(error).strip().splitlines()
        coded = [line[line.index("[") :] for line in lines if "SQLSTATE" in line and "[" in line]
        cause = next(iter(coded), " ".join(lines[:2])).partition(" SQLSTATE")[0]
        raise TrailchainError(f"Spark: {cause.removeprefix('[USER_RAISED_EXCEPTION] ')}") from error
