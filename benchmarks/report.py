"""Times `trailchain report` beside the full sweep, and weighs its page."""

import argparse
import os
from pathlib import Path

from benchmarks.harness import TRAILCHAIN, public_log, race, show, work_file
from benchmarks.logs import click_log
from benchmarks.sweep import SHAPES


def beside_sweep(log: Path, *options: str) -> None:
    page = work_file("report.html")
    runs = race(
        {
            "trailchain sweep": [*TRAILCHAIN, "sweep", log, *options, "--json"],
            "trailchain report": [*TRAILCHAIN, "report", log, *options, "--json", "--output", page],
        }
    )
    sweep, report = (run.json() for run in runs.values())
    if sweep["verdict"]["order"] != report["verdict"]["order"]:
        raise SystemExit(f"The report's verdict on {log.name} is not the sweep's")
    read, megabytes = report["input"], page.stat().st_size / 1e6
    show(
        f"{log.name}: {read['events']:,} events, {read['states']:,} states; "
        f"a page of {megabytes:.1f} MB with {len(report['charts'])} charts",
        runs,
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000, help="size of the generated logs")
    parser.add_argument("--log", type=Path, action="append", help="a Parquet log of user_id, ts, page to use instead")
    options = parser.parse_args(arguments)
    if "TRAILCHAIN_DATA" in os.environ:
        beside_sweep(public_log("msnbc990928.seq.gz"), "--format", "trails")
    else:
        print("MSNBC was not run: it must be in TRAILCHAIN_DATA.")
    for log in options.log or [click_log(options.events, *shape) for shape in SHAPES]:
        beside_sweep(log)


if __name__ == "__main__":
    main()
