"""The wheel holds the whole product under one name, and runs away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_built_wheel_runs_the_sweep(fixtures, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = wheel.namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"trailchain"}
    assert not [name for name in names if name.endswith(".pyc")]
    script = "import sys, trailchain.cli as cli; assert cli.__file__.startswith(sys.argv.pop()); cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "sweep", fixtures / "shop.csv", "--json", tmp_path / "site"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        check=True,
    )
    assert json.loads(run.stdout)["verdict"]["order"] == 2
