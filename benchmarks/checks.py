"""The time that looking for causes adds to a sweep, on the public logs and on large ones."""

import statistics
import time
from typing import Any

import trailchain as tc
from benchmarks.harness import REPEATS, public_log
from benchmarks.logs import click_log
from trailchain.engine.order.causes.examining import examiner


def seconds(trails: tc.Trails) -> tuple[float, float]:
    """Of the wall and of the processors. Every check runs, whether or not the whole log shows a gain."""
    wall, processors = time.perf_counter(), time.process_time()
    pending = examiner(trails, 5)
    assert pending and pending.parts
    return time.perf_counter() - wall, time.process_time() - processors


def main() -> None:
    public = [public_log(name) for name in ("msnbc990928.seq.gz", "wikispeedia.ngram.gz", "us_flights.ngram.gz")]
    large = [click_log(20_000_000, 60, 46), click_log(20_000_000, 100_000, 9)]
    filters: dict[str, Any] = {"gap": "30m", "min_length": 3, "top_states": 12}
    for log, options in [*((log, {}) for log in [*public, *large]), (large[1], filters)]:
        with tc.trails(log, **options) as trails:
            wall, processors = map(statistics.median, zip(*(seconds(trails) for _ in range(REPEATS)), strict=True))
        print(f"{log.name} {options or ''}: {wall:.2f} s, and {processors:.2f} s of the processors")


if __name__ == "__main__":
    main()
