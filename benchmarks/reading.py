"""What reading costs: the same events as CSV against Parquet, and with --gap. Run as `python -m benchmarks.reading`."""

import sys

from benchmarks.harness import TRAILCHAIN, race, show
from benchmarks.logs import click_log

EVENTS = 20_000_000
SHAPES = {"60 states, trails of 46": (60, 46), "100,000 states, trails of 9": (100_000, 9)}


def main(events: int = EVENTS) -> None:
    for title, shape in SHAPES.items():
        parquet, csv = (click_log(events, *shape, suffix) for suffix in ("parquet", "csv"))
        sweep = [*TRAILCHAIN, "sweep", "--no-holdout", "--json"]
        runs = race({"Parquet": [*sweep, parquet], "CSV": [*sweep, csv]})
        if runs["CSV"].json()["input"] != runs["Parquet"].json()["input"]:
            raise SystemExit("The CSV and Parquet files were read differently.")
        show(f"Sweep of about {events:,} events, {title}", runs)
        # Cutting the ids short gives each user several visits, so that there are pauses to cut at.
        returning = [*sweep, parquet, "--user", "left(user_id, 5)"]
        show("The same, with returning users", race({"no gap": returning, "--gap 30m": [*returning, "--gap", "30m"]}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
