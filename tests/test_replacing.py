"""What an output may replace, and what it must leave alone."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import trailchain as tc

LOG = "user_id,step,state\n" + "".join(f"{u},{s},{'abc'[u * s % 3]}\n" for u in range(1, 121) for s in range(1, 5))
WRITERS = {
    "count log.csv -o out.duckdb": "out.duckdb",
    "count log.csv -o c.duckdb --table out.csv": "out.csv",
    "merge counts.duckdb -o out.duckdb": "out.duckdb",
    "merge counts.duckdb -o c.duckdb --table out.csv": "out.csv",
    "fit log.csv -o out.duckdb": "out.duckdb",
    "report log.csv": "report.html",
    "report log.csv --table out.csv": "out.csv",
    "sweep log.csv -o out.csv": "out.csv",
    "sweep log.csv -o out.parquet": "out.parquet",
    "attribute log.csv --goal c -o out.csv": "out.csv",
    "score model.duckdb log.csv --per-trail -o out.csv": "out.csv",
    "segment log.csv --segments 2 -o out.csv": "out.csv",
    "segment log.csv --segments 2 --table out.csv": "out.csv",
    "simulate model.duckdb -o out.csv": "out.csv",
    "states model.duckdb -o out.csv": "out.csv",
    "sql log.csv show -o out.csv": "out.csv",
    "export model.duckdb -o .": "score.sql",
    "export model.duckdb -o ./": "trailchain_model_states.parquet",
    "compile --dbt .": "models/trailchain/schema.yml",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "log.csv").write_text(LOG)
    (folder / "map.txt").write_text("state,group\na,x\nb,y\nc,c\n")
    (counts := tc.count(folder / "log.csv")).save(folder / "counts.duckdb")
    tc.fit(counts).save(folder / "model.duckdb")
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", WRITERS)
def test_only_force_replaces_a_strangers_file(cli, command):
    (file := Path(WRITERS[command])).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine,all\n1,2\n")
    assert "--force" in cli.error(*command.split())
    assert file.read_text() == "mine,all\n1,2\n"
    cli.text(*command.split(), "--force")
    assert not file.read_bytes().startswith(b"mine")
    cli.text(*command.split())


def test_python_calls_take_force():
    counts = tc.count("log.csv")
    segments = tc.segment("log.csv", segments=2)
    for save, file in [
        (counts.save, Path("a")),
        (tc.fit(counts).save, Path("b")),
        (tc.report("log.csv").save, Path("c")),
        (segments.save_users, Path("d.csv")),
        (lambda file, **force: tc.report("log.csv", file, **force), Path("e")),
        (lambda _, **force: tc.export("model.duckdb", ".", **force), Path("load.sql")),
    ]:
        file.write_text("mine")
        with pytest.raises(tc.TrailchainError, match="`force`"):
            save(file)
        save(file, force=True)
        assert file.read_bytes() != b"mine"


@pytest.mark.parametrize("command", ["count", "fit", "report", "sweep", "segment"])
def test_the_refusal_comes_before_the_work(cli, command):
    shutil.copy("log.csv", name := "other.csv" if command in ("sweep", "segment") else "other")
    assert "--force" in cli.error(command, "log.csv", "--state", "absent", "-o", name)


@pytest.mark.parametrize(
    "addition",
    ["create table transitions_24 (a int)", "create view state_table as from states", "create schema mine"],
)
def test_a_saved_file_that_was_added_to_is_kept(cli, addition):
    with duckdb.connect("counts.duckdb") as connection:
        connection.execute(addition)
    assert "--force" in cli.error("count", "log.csv", "-o", "counts.duckdb")


def test_saved_files_replace_their_own_kind_in_any_format(cli, fixtures):
    assert "--force" in cli.error("count", "log.csv", "-o", "model.duckdb")
    assert "--force" in cli.error("fit", "log.csv", "-o", "counts.duckdb")
    for command, name in (("count", "counts.duckdb"), ("fit", "model.duckdb")):
        shutil.copyfile(fixtures / "format-1" / name, name)
        cli.text(command, "log.csv", "-o", name)
    Path("empty").touch()
    cli.text("count", "log.csv", "-o", "empty")


def test_a_real_log_of_the_same_columns_is_kept(cli):
    assert "--force" in cli.error("simulate", "model.duckdb", "-o", "log.csv")
    cli.text("simulate", "model.duckdb", "-o", "drawn.csv")
    Path("drawn.csv").write_text(LOG)
    assert "--force" in cli.error("simulate", "model.duckdb", "-o", "drawn.csv")
    segment = ["segment", "log.csv", "--segments", 2, "-o", "users.csv"]
    Path("users.csv").write_text("user_id,segment,probability\nu,1,0.5\nu,2,0.5\n")
    assert "--force" in cli.error(*segment)
    Path("users.csv").write_text("user_id,segment,probability\nu,1,0.5\nv,2,0.5\n")
    cli.text(*segment)


@pytest.mark.parametrize(
    ("query", "output"),
    [
        ("from 'other.csv'", ["-o", "other.csv"]),
        ("from other.csv", ["-o", "other.csv"]),
        ("from read_csv(['oth*'])", ["-o", "other.csv"]),
        ("from read_csv('oth' || 'er' || '.csv')", ["-o", "other.csv"]),
        ("copy states to 'log.csv'", []),
        ('select 1; /* it\'s */ COPY states TO "./log.csv"', []),
        ("copy states to ('log' || '.csv')", []),
        ("copy (from 'other.csv' limit 1) to 'other.csv'", []),
        ("copy states to '.' (partition_by state, overwrite)", []),
        ("export database '.'", []),
    ],
)
def test_a_query_never_replaces_what_it_reads(cli, query, output):
    shutil.copy("log.csv", "other.csv")
    assert "an input" in cli.error("sql", "log.csv", query, *output, "--force")
    assert Path("log.csv").read_text() == Path("other.csv").read_text() == LOG


def test_a_query_may_copy_elsewhere_but_not_over_its_saved_file(cli):
    for force in ([], ["--force"]):
        cli.text("sql", "log.csv", "copy (from states where state != 'states.csv') to 'states.csv'", *force)
    assert "an input" in cli.error("sql", "counts.duckdb", "copy states to 'counts.duckdb' (use_tmp_file false)")


@pytest.mark.parametrize(
    ("query", "force"),
    [
        ("copy states to 'own/schema.sql'", []),
        ("export database 'own'", []),
        ("copy states to 'own' (partition_by state, overwrite)", []),
        ("copy (from read_csv('own/sch' || 'ema.sql')) to 'own/schema.sql'", []),
        ("copy states to E'own/schema.sql'", ["--force"]),
        ("copy states to 'file://{}/own/schema.sql'", ["--force"]),
        ("copy states to 'own/a.csv'", ["--force"]),
        ("copy states to 'link.csv'", ["--force"]),
    ],
)
def test_a_query_that_copies_loses_no_file(cli, query, force):
    Path("own").mkdir()
    for file in (files := [Path("own", name) for name in ("schema.sql", "a.csv", "tmp_a.csv")]):
        file.write_text("mine\n")
    Path("link.csv").symlink_to("own/schema.sql")
    cli.error("sql", "log.csv", query.format(Path.cwd()), *force)
    assert Path("link.csv").is_symlink() and {file.read_text() for file in files} == {"mine\n"}


def test_an_output_that_its_folder_does_not_read_is_no_input(cli):
    Path("logs").mkdir()
    shutil.copy("log.csv", "logs")
    assert len({cli.text("sweep", "logs", "--no-holdout", "-o", "logs/_sweep.csv") for _ in range(2)}) == 1


def test_a_table_keeps_the_types_of_its_query(cli):
    cli.text("sql", "counts.duckdb", "select 0.1::float as f, '=1'::blob as b, map {1.5: 1} as m", "-o", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1].startswith("0.1,'=1,")
    cli.text("sql", "counts.duckdb", "select state, visits from states where false", "-o", "out.parquet")
    assert duckdb.sql("from 'out.parquet'").types == ["VARCHAR", "BIGINT"]


def test_counts_and_queries_ignore_no_option(cli):
    assert "--encoding cannot apply" in cli.error("sweep", "counts.duckdb", "--encoding", "cp1252")
    assert "--max-order" in cli.error("sql", "log.csv", "from states", "--max-order=-4")


def test_force_replaces_no_input(cli):
    assert "an input" in cli.error("count", "log.csv", "--map", "map.txt", "-o", "map.txt", "--force")
    assert "an input" in cli.error("fit", "counts.duckdb", "-o", "counts.duckdb", "--force")
    Path("ids.csv").write_text("order\n1\n")
    assert "an input" in cli.error(
        "sweep", "log.csv", "--where", "user_id::int in (from 'ids.csv')", "-o", "ids.csv", "--force"
    )
    for made in (tc.count, tc.fit, tc.report, lambda _, map: tc.fit("counts.duckdb", map=map)):
        with pytest.raises(tc.TrailchainError, match="an input"):
            made("log.csv", map="map.txt").save("map.txt", force=True)


def test_links_and_modes_are_kept(cli):
    Path("link").symlink_to("counts.duckdb")
    Path("counts.duckdb").chmod(0o640)
    cli.text("count", "log.csv", "--max-order", 1, "-o", "link")
    assert (Path("link").is_symlink(), tc.load("counts.duckdb").max_order) == (True, 1)
    assert stat.S_IMODE(Path("counts.duckdb").stat().st_mode) == 0o640
    Path("counts.duckdb").chmod(0o444)
    assert "read-only" in cli.error("count", "log.csv", "-o", "link", "--force")


@pytest.mark.parametrize(("command", "name"), [("count", "new"), ("sweep", "new.csv"), ("sweep", "new.parquet")])
def test_a_new_file_has_the_umasks_mode(cli, command, name):
    earlier = os.umask(0o002)
    try:
        cli.text(command, "log.csv", "-o", name)
    finally:
        os.umask(earlier)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o664


def test_a_pipe_is_written_to(cli):
    os.mkfifo(pipe := Path("pipe"))
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        cli.text("sweep", "log.csv", "-o", pipe)
        assert end.read().startswith(b"order,")
    assert pipe.is_fifo()


def test_standard_output_gets_the_file_alone_and_is_appended_to():
    (file := Path("all.csv")).write_text("earlier\n")
    with file.open("a") as stdout:
        command = [sys.executable, "-m", "trailchain.cli", "sql", "counts.duckdb", "select 1 as a", "-o", file]
        subprocess.run(command, stdout=stdout, check=True)
    assert file.read_text() == "earlier\na\n1\n"
