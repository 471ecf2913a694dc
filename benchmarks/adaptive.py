"""The adaptive model beside the best chain, a session nearest-neighbour recommender and a GRU.

python -m benchmarks.adaptive [--neighbours] [--gru PYTHON] [--small LOGS].
It needs TRAILCHAIN_DATA, and PYTHON needs PyTorch.
"""

import argparse
import math
import os
import random
import statistics
import sys
import time
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import numpy as np

import trailchain as tc
from benchmarks.chains import Source, Trail
from benchmarks.harness import REPEATS, TRAILCHAIN, Command, run, work_file
from benchmarks.logs import click_log
from benchmarks.models import PUBLIC_LOGS, every_fifth, predict_microseconds
from trailchain.engine.base.text import align

BASELINES = Path(__file__).parent / "baselines"
GRU_SECONDS = {"msnbc990928.seq.gz": 120, "wikispeedia.ngram.gz": 140, "us_flights.ngram.gz": 90}  # for each setting
NEIGHBOUR_STEPS = 20_000
SMALL_SIZES = (500, 2000, 8000, 50_000)
CHAINS = [
    Source(1, 12, 5, 1, 5, 8),
    Source(1, 1000, 10, 1, 10, 6),
    Source(2, 30, 6, 1, 3, 10),
    Source(3, 6, 4, 0.5, 2, 20),
]
COLUMNS = ["", "bits", "MRR at 20", "fit, s", "CPU s", "steps scored a second", "a CPU second", "predict, µs"]


def timed(work: Callable[[], Any]) -> tuple[float, float]:
    """Wall and CPU seconds, with those of child processes."""
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu


def own_rows(train: Command, test: tc.Trails) -> list[list[str]]:
    """Fits are whole processes, in turns. Scoring is timed on trails that are already read, with a model in use."""
    files = {method: work_file(f"{method}.duckdb") for method in ("best", "adaptive")}
    commands = [[*TRAILCHAIN, "fit", *train, "--max-order", 8, "--method", m, "-o", f] for m, f in files.items()]
    fits = np.median([[timed(partial(run, command)) for command in commands] for _ in range(REPEATS)], axis=0)
    trails, rows = [trail[:100] for trail in test.to_pandas()["states"][:20_000]], []
    for (method, file), fit in zip(files.items(), fits, strict=True):
        model = tc.load(file)
        score = model.score(test)
        rates = score.steps / np.median([timed(partial(model.score, test)) for _ in range(REPEATS)], axis=0)
        latency = statistics.median(predict_microseconds(model, trails))
        quality = [f"{score.bits_per_step:.4f}", f"{score.mrr_at_20:.4f}"]
        rows.append([method, *quality, *(f"{s:.2f}" for s in fit), *(f"{r:,.0f}" for r in rates), f"{latency:.0f}"])
    return rows


def baseline_row(name: str, command: Command) -> list[str]:
    """Its time is CPU seconds on one thread, with reading and tuning."""
    result = run(command).json()
    rate = f"{result['steps_a_second']:,.0f}" if "steps_a_second" in result else ""
    return [
        name,
        f"{result['bits']:.4f}",
        f"{result['mrr_at_20']:.4f}",
        "",
        f"{result['cpu_seconds']:.0f}",
        "",
        rate,
        "",
    ]


def on_small_logs(logs: int) -> None:
    """The saving over the best chain on every fifth trail, in samples of the public logs and of plain chains."""
    rng, rows = random.Random(0), [["", "events", "logs", "adjusted", "median saving", "worst"]]
    draws: dict[str, Callable[[int, random.Random], list[Trail]]] = {
        name: partial(
            sample_of, [line.strip().split(separator) for line in every_fifth(name)[1].read_text().splitlines()]
        )
        for name, separator in PUBLIC_LOGS.items()
    }
    draws |= {f"order {source.order}, {source.states:,} states": source.draw for source in CHAINS}
    for (name, draw), events in product(draws.items(), SMALL_SIZES):
        savings = []
        for _ in range(logs if events < 10_000 else math.ceil(logs / 5)):
            trails = draw(events, rng)
            train = tc.trails([trail for number, trail in enumerate(trails, 1) if number % 5])
            models = (tc.fit(train, max_order=8, method=method) for method in ("best", "adaptive"))
            best, adaptive = (model.score(trails[4::5]).bits_per_step for model in models)
            savings.append(1 - adaptive / best)
        figures = [f"{statistics.median(savings):.1%}", f"{min(savings):.2%}"]
        rows.append([name, f"{events:,}", str(len(savings)), str(sum(map(bool, savings))), *figures])
    print(f"\n{align(rows, [False, *[True] * 5])}")


def sample_of(trails: list[Trail], events: int, rng: random.Random) -> list[Trail]:
    some = rng.sample(trails, min(events, len(trails)))
    return some[: bisect_left(list(accumulate(map(len, some))), events) + 1]


def show(title: str, rows: list[list[str]]) -> None:
    print(f"\n{title}\n{align([COLUMNS, *rows], [False, *[True] * (len(COLUMNS) - 1)])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neighbours", action="store_true", help="also run the recommender: a minute")
    parser.add_argument("--gru", metavar="PYTHON", help="also tune the GRU with this interpreter: 25 minutes")
    parser.add_argument("--gru-budget", type=float, default=1, help="multiplies the GRU's time to train")
    parser.add_argument("--events", type=int, default=3_000_000, help="size of the generated log; 0 for none")
    parser.add_argument("--small", type=int, metavar="LOGS", help="instead try this many small logs of each kind")
    options = parser.parse_args()
    if options.small:
        on_small_logs(options.small)
        return
    for name, separator in PUBLIC_LOGS.items():
        train, test = every_fifth(name)
        held_out = tc.trails(test, format="trails", separator=separator)
        rows = own_rows([train, "--format", "trails", "--separator", separator], held_out)
        if options.neighbours:
            command = [sys.executable, BASELINES / "neighbours.py", train, test, separator, NEIGHBOUR_STEPS]
            rows.append(baseline_row("neighbours", command))
        if options.gru:
            seconds = GRU_SECONDS[name] * options.gru_budget
            rows.append(baseline_row("GRU", [options.gru, BASELINES / "gru.py", train, test, separator, seconds]))
        show(name, rows)
    if options.events:
        log = click_log(options.events, 100_000, 9)
        held_out = tc.trails(log, where="hash(user_id) % 5 = 0")
        show(
            f"{options.events:,} events, 100,000 states", own_rows([log, "--where", "hash(user_id) % 5 > 0"], held_out)
        )


if __name__ == "__main__":
    main()
