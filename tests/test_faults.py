"""Runs that are stopped part-way leave earlier outputs whole and nothing else behind."""

import os
import resource
import signal
import subprocess
import sys
import threading

import pytest

import trailchain as tc
from trailchain.engine.base.files import writing

TRAILCHAIN = [sys.executable, "-m", "trailchain.cli"]
ENDLESS = "(select sum(hash(range)) from range(1000000000000000)) > 0"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    for name in ("spill", "out"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "spill"))
    return tmp_path / "spill", tmp_path / "out"


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_a_running_query(fixtures, folders, stop):
    spill, out = folders
    (out / "sweep.csv").write_text("earlier")
    command = [*TRAILCHAIN, "sweep", fixtures / "shop.csv", "--where", ENDLESS, "-o", out / "sweep.csv", "--force"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    ) as process:
        try:
            assert any(" s] " in line for line in process.stderr), "no progress was shown"
            process.send_signal(stop)
            assert process.wait(timeout=15) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert (contents(spill), contents(out)) == ({}, {"sweep.csv": b"earlier"})


@pytest.mark.parametrize(
    ("command", "name"), [("sweep", "sweep.csv"), ("count", "counts.duckdb"), ("fit", "model.duckdb")]
)
def test_a_full_disk_leaves_the_earlier_output(fixtures, folders, command, name):
    spill, out = folders
    (out / name).write_text("earlier")
    run = subprocess.run(
        [*TRAILCHAIN, command, fixtures / "shop.csv", "-o", out / name, "--force"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert run.returncode == 2
    assert "File too large" in run.stderr
    assert (contents(spill), contents(out)) == ({}, {name: b"earlier"})


def test_a_draft_takes_its_name_only_when_it_is_complete(tmp_path):
    output = tmp_path / "table.csv"
    with writing({output: lambda _: True}) as [draft]:
        draft.write_text("half")
        assert not output.exists()
        draft.write_text("whole")
    assert contents(tmp_path) == {"table.csv": b"whole"}


def test_nohup_keeps_a_run_going(fixtures, folders):
    command = ["nohup", *TRAILCHAIN, "sweep", fixtures / "shop.csv", "--where", ENDLESS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(" s] " in line for line in process.stderr)
            process.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=1)
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["export", "compile"])
def test_a_full_disk_leaves_a_folder_of_outputs_as_it_was(cli, fixtures, tmp_path, command):
    def files():
        return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}

    out, model = tmp_path / "out", tmp_path / "model.duckdb"
    arguments = ["export", model, "-o", out] if command == "export" else ["compile", "--dbt", out]
    tc.fit(fixtures / "shop.csv", max_order=2).save(model)
    cli.text(*arguments)
    tc.fit(fixtures / "shop.csv", max_order=3).save(model)
    before = files()
    room = max(map(len, before.values())) - 1  # for all but the largest
    run = subprocess.run(
        [*TRAILCHAIN, *arguments, "--table", "other_events"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (run.returncode, "File too large" in run.stderr) == (2, True)
    assert files() == before


@pytest.mark.parametrize("old_file_stays", [True, False])
def test_an_old_files_wal_is_not_replayed(tmp_path, old_file_stays):
    file = tmp_path / "model.duckdb"
    tc.fit([["a", "b"]], method="fixed", order=1).save(file)
    crash = "import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); c.execute('delete from link_table'); os._exit(0)"
    subprocess.run([sys.executable, "-c", crash, file], check=True)
    assert file.with_suffix(".duckdb.wal").exists()
    if not old_file_stays:
        file.unlink()
    tc.fit([["x", "y"]], method="fixed", order=1).save(file)
    assert (tc.load(file).labels, list(tmp_path.iterdir())) == ([None, "x", "y"], [file])


@pytest.mark.parametrize("use", ["model", "counts", "score", "sql"])
def test_a_file_that_is_being_replaced_is_read_whole(cli, tmp_path, use):
    file, log, versions = tmp_path / "live.duckdb", tmp_path / "log.csv", [tmp_path / "1", tmp_path / "2"]
    log.write_text("user_id,page\n1,a\n1,b\n")
    for order, version in enumerate(versions, 1):
        counts = tc.count([list("abcab" * order), list("bad"[:order])], max_order=order)
        (counts if use in ("counts", "sql") else tc.fit(counts, method="fixed", order=order)).save(version)
    read = {
        "model": lambda file: tc.load(file).to_dict(),
        "counts": lambda file: tc.load(file).to_pandas().to_dict(),
        "score": lambda file: cli.json("score", file, log),
        "sql": lambda file: tc.sql(file, "from states", max_order=1).rows,
    }[use]
    whole, done = list(map(read, versions)), threading.Event()

    def swap():
        while not done.wait(0.001):
            versions.reverse()
            os.link(versions[0], tmp_path / "next")
            (tmp_path / "next").replace(file)

    os.link(versions[0], file)
    (swapper := threading.Thread(target=swap)).start()
    try:
        assert all(read(file) in whole for _ in range(10))
    finally:
        done.set()
        swapper.join()
