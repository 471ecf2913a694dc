"""Runs that are stopped part-way leave earlier outputs whole and nothing else behind."""

import os
import resource
import signal
import subprocess
import sys

import pytest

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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_running_query(fixtures, folders, stop):
    spill, out = folders
    (out / "sweep.csv").write_text("earlier")
    command = [*TRAILCHAIN, "sweep", fixtures / "shop.csv", "--where", ENDLESS, "-o", out / "sweep.csv"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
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
        [*TRAILCHAIN, command, fixtures / "shop.csv", "-o", out / name],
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
    with writing(output) as draft:
        draft.write_text("half")
        assert not output.exists()
        draft.write_text("whole")
    assert contents(tmp_path) == {"table.csv": b"whole"}
