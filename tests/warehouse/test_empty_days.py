"""A day with no events does not break a daily job."""

import gzip

import duckdb
import pytest

import trailchain as tc

HEADER = "user_id,session_id,timestamp,page\n"


def day(number):
    return {"since": f"2024-04-{number:02}", "until": f"2024-04-{number + 1:02}"}


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@pytest.mark.parametrize(
    "name", ["shop.csv", "header.csv", "nothing.csv", "nothing.jsonl.gz", "none.parquet", "counts.parquet"]
)
def test_an_empty_day_is_saved_and_adds_nothing(cli, fixtures, tmp_path, name):
    log, shop, options = tmp_path / name, fixtures / "shop.csv", {"gap": "30m", "min_length": 2}
    if name.endswith(".parquet"):
        columns = "*" if name == "none.parquet" else "page as h1, page as next, 0 as fold, 1 as n"
        duckdb.execute(f"copy (select {columns} from '{shop}' limit 0) to '{log}'")
    else:
        content = {"shop.csv": shop.read_bytes(), "header.csv": HEADER.encode(), "nothing.csv": b""}
        log.write_bytes(content.get(name, gzip.compress(b"")))
    adopting = ["--from-counts"] * (name == "counts.parquet")
    for number in (1, 2):
        output = tmp_path / f"{number}.duckdb"
        run = cli.run("count", log, *flags(options | day(number)), *adopting, "--max-order=2", "-o", output)
        assert (run.exit_code, "the counts are empty" in run.stderr) == (0, True), run.stderr
    whole = tc.count(shop, **options)
    total = tc.merge(tmp_path / "1.duckdb", whole, tmp_path / "2.duckdb")
    assert (total.account, total.fold_by) == (whole.account, whole.fold_by)
    assert total.to_pandas().equals(whole.to_pandas())
    assert tc.load(tmp_path / "1.duckdb").to_pandas().empty


def test_a_folder_with_no_data_is_an_empty_day(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    assert tc.count(tmp_path, **day(1)).steps == 0
    with pytest.raises(tc.TrailchainError, match="holds no files"):
        tc.count(tmp_path)


def test_a_day_that_filters_leave_nothing_of_is_empty(fixtures, tmp_path, caplog):
    (log := tmp_path / "a.log").write_text('::1 - - [01/Apr/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8"\n')
    assert tc.count(log, **day(1)).account.dropped == {"bot": 1}
    assert tc.count(fixtures / "shop.csv", where="page = 'none'", **day(1)).steps == 0
    assert "filtered by" in caplog.text


def test_empty_counts_keep_their_range_and_options(fixtures, tmp_path):
    shop = fixtures / "shop.csv"
    tc.merge(tc.count(shop, **day(1)), tc.count(shop, **day(2)), top_states=2).save(both := tmp_path / "both.duckdb")
    with pytest.raises(tc.TrailchainError, match="overlap"):
        tc.merge(both, tc.count(shop, **day(2)))
    assert tc.merge(both, tc.count(shop, **day(2)), allow=["overlap"]).steps == 0
    with pytest.raises(tc.TrailchainError, match="differ in `gap`"):
        tc.merge(tc.count(shop, gap="1h", **day(1)), tc.count(shop, gap="30m"))


def test_analyses_say_that_the_counts_are_empty(cli, fixtures, tmp_path):
    tc.count(fixtures / "shop.csv", **day(1)).save(empty := tmp_path / "empty.duckdb")
    model = fixtures / "format-1" / "model.duckdb"
    for command in (["sweep"], ["fit"], ["score", model], ["compare", empty], ["sweep", "--top-states=2"]):
        assert "counts are empty: no trail starts from 2024-04-01" in cli.error(*command, empty)
    assert tc.sql(empty, "from transitions").rows == tc.sql(empty, "from states", max_order=1).rows == []


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [("", {}, "empty"), (",,2024-04-01,a\n", day(1), "no user"), ("", day(1) | {"state": "pgae"}, "pgae")],
)
def test_mistakes_are_still_errors(cli, tmp_path, rows, options, words):
    (log := tmp_path / "log.csv").write_text(HEADER + rows)
    assert words in cli.error("count", log, *flags(options), "-o", tmp_path / "counts.duckdb")


def test_spark_counts_an_empty_day(spark, fixtures, tmp_path):
    (tmp_path / "header.csv").write_text(HEADER)
    (tmp_path / "nothing.csv").touch()
    logs = [fixtures / "shop.csv", tmp_path / "header.csv", tmp_path / "nothing.csv"]
    days = [tc.count(log, engine="spark", **day(number)) for number, log in enumerate(logs, 1)]
    frame = spark.createDataFrame([], "user_id string, ts timestamp, page string")
    assert tc.merge(days, tc.count(frame, **day(4))).steps == 0
