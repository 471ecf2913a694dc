"""The adaptive model beside the best chain, a session nearest-neighbour recommender and a GRU.

python -m benchmarks.adaptive [--neighbours] [--gru PYTHON]. It needs TRAILCHAIN_DATA, and PYTHON needs PyTorch.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import trailchain as tc
from benchmarks.harness import TRAILCHAIN, Command, race, run, work_file
from benchmarks.logs import click_log
from benchmarks.models import PUBLIC_LOGS, every_fifth, predict_microseconds
from trailchain.engine.base.text import align

BASELINES = Path(__file__).parent / "baselines"
GRU_SECONDS = {"msnbc990928.seq.gz": 120, "wikispeedia.ngram.gz": 140, "us_flights.ngram.gz": 90}  # for each setting
NEIGHBOUR_STEPS = 20_000
COLUMNS = ["", "bits", "MRR at 20", "fit, s", "peak GB", "steps scored a second", "predict, µs"]


def own_rows(train: Command, test: tc.Trails) -> list[list[str]]:
    """Fits as whole processes. Scoring is timed on trails that are already read, the second time."""
    files = {method: work_file(f"{method}.duckdb") for method in ("best", "adaptive")}
    fits = race({m: [*TRAILCHAIN, "fit", *train, "--max-order", 8, "--method", m, "-o", f] for m, f in files.items()})
    trails, rows = list(test.to_pandas()["states"][:20_000]), []
    for method, file in files.items():
        model = tc.load(file)
        model.score(test)
        start = time.perf_counter()
        score = model.score(test)
        rate = score.steps / (time.perf_counter() - start)
        latency = statistics.median(predict_microseconds(model, [trail[:100] for trail in trails]))
        quality, fit = [f"{score.bits_per_step:.4f}", f"{score.mrr_at_20:.4f}"], fits[method]
        rows.append([method, *quality, f"{fit.seconds:.2f}", f"{fit.peak_gb:.1f}", f"{rate:,.0f}", f"{latency:.0f}"])
    return rows


def baseline_row(name: str, command: Command) -> list[str]:
    """Its time is CPU seconds on one thread, with reading and tuning."""
    done = run(command)
    result = done.json()
    rate = f"{result['steps_a_second']:,.0f}" if "steps_a_second" in result else ""
    quality = [f"{result['bits']:.4f}", f"{result['mrr_at_20']:.4f}"]
    return [name, *quality, f"{result['cpu_seconds']:.0f}", f"{done.peak_gb:.1f}", rate, ""]


def show(title: str, rows: list[list[str]]) -> None:
    print(f"\n{title}\n{align([COLUMNS, *rows], [False, *[True] * (len(COLUMNS) - 1)])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neighbours", action="store_true", help="also run the recommender: 3 minutes")
    parser.add_argument("--gru", metavar="PYTHON", help="also tune the GRU with this interpreter: 25 minutes")
    parser.add_argument("--events", type=int, default=3_000_000, help="size of the generated log; 0 for none")
    options = parser.parse_args()
    for name, separator in PUBLIC_LOGS.items():
        train, test = every_fifth(name)
        held_out = tc.trails(test, format="trails", separator=separator)
        rows = own_rows([train, "--format", "trails", "--separator", separator], held_out)
        if options.neighbours:
            command = [sys.executable, BASELINES / "neighbours.py", train, test, separator, NEIGHBOUR_STEPS]
            rows.append(baseline_row("neighbours", command))
        if options.gru:
            rows.append(
                baseline_row("GRU", [options.gru, BASELINES / "gru.py", train, test, separator, GRU_SECONDS[name]])
            )
        show(name, rows)
    if options.events:
        log = click_log(options.events, 100_000, 9)
        held_out = tc.trails(log, where="hash(user_id) % 5 = 0")
        show(
            f"{options.events:,} events, 100,000 states", own_rows([log, "--where", "hash(user_id) % 5 > 0"], held_out)
        )


if __name__ == "__main__":
    main()
