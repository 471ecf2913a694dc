"""Tables in files hold what the result held."""

import csv
import itertools
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import trailchain as tc

STATES = [
    *["=1+1", "-x", "@b", "+1+1", "-5", "\tx", "\rx", "a\nb", "=a\r\nb ", "'tis", '"=a"', "-1e5", "'-5"],
    *("".join(letters) for size in (1, 2, 3, 4) for letters in itertools.product("' =a", repeat=size)),
]
LONG, HUGE = "12345678901234567890.123456789012345678", 2**100 + 1


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    tc.count([["a"]]).save(file := tmp_path_factory.mktemp("exact") / "counts.duckdb")
    return file


def rows_of(file):
    with file.open(newline="") as text:
        return list(csv.reader(text))


def test_a_simulated_log_reads_back_exactly(cli, tmp_path):
    log = pa.table({"user_id": [1] * len(STATES), "state": STATES})
    (model := tc.fit(log, method="fixed", order=1)).save(tmp_path / "model.duckdb")
    assert set(model.labels[1:]) == set(STATES)
    run = cli.run("simulate", tmp_path / "model.duckdb", "--trails", 20, "-o", tmp_path / "log.csv")
    assert (run.exit_code, run.stderr) == (0, "")
    assert sorted(tc.trails(tmp_path / "log.csv").to_pandas()["states"]) == sorted(model.simulate(20).trails)
    assert {row[2] for row in rows_of(tmp_path / "log.csv") if row[2][0] in "=+-@\t\r"} == {"-5", "-1e5"}


def test_a_table_of_states_serves_as_a_map(cli, tmp_path):
    log = pa.table({"user_id": [1] * 3, "state": ["=a", " b ", "'@c"]})
    tc.count(log).save(file := tmp_path / "counts.duckdb")
    cli.text("sql", file, "select state, '-x' as group from states", "-o", tmp_path / "map.csv")
    assert tc.count(log, map=tmp_path / "map.csv").labels == [None, "-x"]


def test_numbers_are_not_formulas(cli, counts, tmp_path):
    cli.text("sql", counts, """select '-1001446023' as "-1", '+4.5' as "=b", '-1-1' as c""", "-o", tmp_path / "t.csv")
    assert rows_of(tmp_path / "t.csv") == [["-1", "'=b", "c"], ["-1001446023", "+4.5", "'-1-1"]]


@pytest.mark.parametrize(
    ("sql", "text", "stored", "in_json"),
    [
        (f"-{LONG}", f"-{LONG}", Decimal(f"-{LONG}"), f"-{LONG}"),
        ("19.90", "19.90", Decimal("19.90"), 19.9),
        ("0::decimal(20, 10)", "0.0000000000", 0, 0),
        (f"{HUGE}", f"{HUGE}", HUGE, HUGE),
        (f"{-(2**127) + 1}", f"{-(2**127) + 1}", f"{-(2**127) + 1}", -(2**127) + 1),
        ("sum(7)", "7", 7, 7),
        (f"[{LONG}]", f"[{LONG}]", [Decimal(LONG)], [LONG]),
        (f"[{HUGE}]", f"[{HUGE}]", [HUGE], [HUGE]),
        (f"{{'a': {LONG}}}", f"{{'a': {LONG}}}", {"a": Decimal(LONG)}, {"a": LONG}),
        (f"{2**64 - 1}::ubigint", f"{2**64 - 1}", 2**64 - 1, 2**64 - 1),
    ],
)
def test_no_digit_is_lost(cli, counts, tmp_path, sql, text, stored, in_json):
    query = f"select 1 as n, {sql} as x union all select 2, null order by n"
    assert cli.json("sql", counts, query, "-o", tmp_path / "t.csv")["rows"][0]["x"] == in_json
    assert rows_of(tmp_path / "t.csv")[1:] == [["1", text], ["2", ""]]
    cli.text("sql", counts, query, "-o", tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet")["x"].to_pylist() == [stored, None]


def test_frames_hold_floats_where_those_are_exact(counts):
    frame = tc.sql(counts, f"select 0.1 as short, {LONG} as long").to_pandas()
    assert (frame["short"].dtype, frame["long"][0]) == (float, Decimal(LONG))
