import subprocess
import sys

import pandas as pd
import pytest

from trailchain.engine.backends.table_files import write_table
from trailchain.engine.base.results import Table


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (None, [], ["log.csv", "Check"]),
        ("user_id,page\n1,a\n", ["--state", "pgae"], ["pgae", "'page'"]),
        ("user_id,ts,page\n1,2024-01-01,a\n1,soon,b\n", [], ["soon", "--time"]),
        ("", [], ["empty"]),
        ("user_id,page\n1,a\n", ["--max-order", "99"], ["between 0 and 32"]),
        ("user_id,page\n1,a\n", ["--memory-limit", "lots"], ["2GB"]),
    ],
)
def test_a_mistake_exits_2_with_its_cause(cli, tmp_path, content, options, words):
    log = tmp_path / "log.csv"
    if content is not None:
        log.write_text(content)
    message = cli.error("sweep", log, *options)
    assert [word for word in words if word not in message] == []


def test_an_output_never_overwrites_an_input(cli, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("user_id,page\n1,a\n")
    (tmp_path / "link.csv").symlink_to(log)
    for name in (log, tmp_path, tmp_path / "*.csv"):
        assert "is an input" in cli.error("sweep", name, "-o", tmp_path / "link.csv")
    assert log.read_text() == "user_id,page\n1,a\n"


def test_the_table_file_holds_what_the_json_holds(cli, fixtures, tmp_path):
    sweep = cli.json("sweep", fixtures / "shop.csv", "--no-holdout", "-o", tmp_path / "sweep.parquet")
    table = pd.read_parquet(tmp_path / "sweep.parquet")
    assert table["log_likelihood"].tolist() == [row["log_likelihood"] for row in sweep["orders"]]


def test_a_states_name_stays_text(tmp_path):
    table = Table("", {"state": ["=1+1", "<b>\x1b[2J"], "trail": [["@a", None], []], "gain": [-1.5, 2.0]})
    assert "\x1b" not in str(table)
    assert "<b>" not in table._repr_html_()
    write_table(table, tmp_path / "t.csv")
    write_table(table, tmp_path / "t.parquet")
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == '\'=1+1,"[""@a"",null]",-1.5'
    assert pd.read_parquet(tmp_path / "t.parquet")["state"].tolist() == table.columns["state"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"duckdb", "numpy", "jinja2"}), (["sweep", "shop.csv"], {"pandas", "scipy.stats", "plotly"})],
)
def test_slow_imports_wait_until_they_are_needed(fixtures, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "trailchain.cli", *arguments]
    run = subprocess.run(command, cwd=fixtures, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_the_fixtures_are_what_their_script_draws(fixtures, tmp_path):
    subprocess.run([sys.executable, fixtures / "generate.py", tmp_path], check=True)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        name: (fixtures / name).read_text() for name in ("shop.csv", "search_page.txt", "news.txt")
    }


def test_a_page_named_like_the_reset_state_is_told_from_it():
    assert Table("", {"state": ["(end)", None]}).cells()[1:] == [['"(end)"'], ["(end)"]]


def test_a_result_with_no_table_is_written_as_one_row(cli, fixtures, tmp_path):
    model = cli.json("fit", fixtures / "shop.csv", "-o", tmp_path / "m.duckdb", "--table", tmp_path / "m.csv")
    assert pd.read_csv(tmp_path / "m.csv")["contexts"].tolist() == [model["contexts"]]


def test_one_trail_has_no_held_out_figures(cli, tmp_path):
    (tmp_path / "log.csv").write_text("user_id,page\n1,a\n1,b\n")
    assert {row["held_out_bits"] for row in cli.json("sweep", tmp_path / "log.csv")["orders"]} == {None}
