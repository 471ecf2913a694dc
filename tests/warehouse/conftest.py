import os
import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture(scope="session")
def service():
    """Looks up a variable that .ci/services.sh exports."""

    def look_up(name):
        if name not in os.environ:
            pytest.skip(f"{name} is not set; `. .ci/services.sh` sets it")
        return os.environ[name]

    return look_up


@pytest.fixture(scope="session")
def spark(service, tmp_path_factory):
    """One session for every test, with two executor processes, in a time zone that has summer time."""
    master = service("TRAILCHAIN_SPARK")
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.warehouse.dir": str(folder / "tables"),
        # Queries this small are over before the optimising compiler has paid for itself.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    yield session
    session.stop()


class Duck:
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect()
        self.connection.execute("set TimeZone = 'America/New_York'")

    def load(self, name, table):
        self.connection.register(name, table)

    def run(self, script):
        self.connection.execute(script)

    def table(self, query):
        return pa.table(self.connection.sql(query))


class Postgres:
    dialect = "postgres"

    def __init__(self, address):
        import psycopg

        self.connection = psycopg.connect(address, autocommit=True, options="-c TimeZone=America/New_York")

    def load(self, name, table):
        types = {"string": "text", "int64": "bigint", "double": "float8", "timestamp[us]": "timestamp"}
        columns = ", ".join(f'"{field.name}" {types.get(str(field.type), "timestamptz")}' for field in table.schema)
        self.run(f'drop table if exists "{name}"; create table "{name}" ({columns})')
        with self.connection.cursor().copy(f'copy "{name}" from stdin') as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))

    def run(self, script):
        self.connection.execute(script)

    def table(self, query):
        result = self.connection.execute(query)
        names = [column.name for column in result.description]
        return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in result.fetchall()])


class Spark:
    dialect = "spark"

    def __init__(self, session, folder):
        self.session, self.folder = session, folder

    def frame(self, table):
        file = self.folder / f"{uuid.uuid4()}.parquet"
        pq.write_table(table, file)
        return self.session.read.parquet(str(file))

    def load(self, name, table):
        self.frame(table).createOrReplaceTempView(f"`{name}`")

    def run(self, script):
        for statement in filter(str.strip, (script + "\n").split(";\n")):
            self.session.sql(statement)

    def table(self, query):
        return self.session.sql(query).toArrow()


@pytest.fixture(scope="session")
def on_spark(spark, tmp_path_factory):
    return Spark(spark, tmp_path_factory.mktemp("frames"))


@pytest.fixture(scope="session", params=["duckdb", "postgres", "spark"])
def warehouse(request, service):
    if request.param == "spark":
        return request.getfixturevalue("on_spark")
    return Duck() if request.param == "duckdb" else Postgres(service("TRAILCHAIN_POSTGRES"))
