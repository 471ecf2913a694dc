import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

COLUMNS = {"user": [1, 2, 1, None, 1, 1], "time": [2, 1, 1, 1, 2, 3], "page": [20, 30, 10, 40, 5, None]}
FRAMES = {
    "pandas, where missing values make floats": lambda: pd.DataFrame(COLUMNS),
    "pandas categories": lambda: pd.DataFrame(COLUMNS, dtype="Int64").astype("string").astype("category"),
    "categories of floats": lambda: pd.DataFrame(COLUMNS).astype({"page": "category"}),
    "pandas index": lambda: pd.DataFrame(COLUMNS).set_index(["user", "time"]),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "lazy polars": lambda: pl.LazyFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow stream": lambda: pa.table(COLUMNS).to_reader(2),
    "relation": lambda: duckdb.connect().from_arrow(pa.table(COLUMNS)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame(read, kind):
    log = read(FRAMES[kind]())
    assert (log.trails, log.dropped) == (["10 20 5", "30"], {"no user": 1, "no state": 1})
    assert log.column("user_id::varchar") == {"10 20 5": "1", "30": "2"}


def test_the_callers_connection_is_left_as_it_was(read):
    connection = duckdb.connect()
    connection.execute("set TimeZone = 'Asia/Tokyo'")
    connection.execute("create table t as select 1 as user, timestamptz '2024-03-01 09:00' as time, 'a' as page")
    state = "select name, value from duckdb_settings() union all select table_name, '' from information_schema.tables"
    before, relation = connection.execute(state).fetchall(), connection.table("t")
    assert read(relation, threads=1).account.first_time == "2024-03-01T00:00:00Z"
    assert connection.execute(state).fetchall() == before
    assert relation.project("page").fetchall() == [("a",)]


def test_anything_else_is_refused(refusal):
    assert "Cannot read this int as a log" in refusal(5)


def test_files_are_read_without_pandas_and_parquet_without_a_copy(fixtures, tmp_path):
    duckdb.execute(f"copy (from '{fixtures}/shop.csv') to '{tmp_path}/shop.parquet'")
    code = f"""
import sys, trailchain as tc
tc.trails('{fixtures}/shop.csv'), tc.trails('{fixtures}/news.txt', format='trails'), tc.trails([[1]])
tables = tc.trails('{tmp_path}').db.execute('select max(estimated_size) from duckdb_tables()')
print('pandas' in sys.modules, tables[0][0] < 13000)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False True\n"


def test_options_take_the_values_that_pandas_gives(read):
    log = pd.DataFrame({"user": 1, "time": pd.to_datetime([0, 90, 181], unit="s"), "page": list("abc")})
    assert read(log, gap=pd.Timedelta(seconds=90), min_length=log["user"].max() + 1).trails == ["a b"]


@pytest.mark.parametrize("log", [None, 3])
def test_what_is_no_log_is_refused_plainly(refusal, log):
    assert "as a log. Pass files" in refusal(log)
