"""Times `fit --method compress`: how far the proof reaches, and the heuristic beyond it."""

import argparse
import os
from pathlib import Path

import numpy as np

from benchmarks.harness import TRAILCHAIN, Command, public_log, run, work_file

TRAILS, MEAN_LENGTH = 25_000, 9
CHAINS = {"skewed": (1.0, 0.3), "mild": (0.5, 0.3), "even": (0.0, 0.0)}  # Zipf exponent, chance of staying on a topic


def topic_log(topics: int, chain: str) -> Path:
    """Trails from a first-order chain with random rows, so that no classes are planted."""
    skew, stay = CHAINS[chain]
    random = np.random.default_rng(0)
    popularity = np.arange(1, topics + 1) ** -skew
    popularity /= popularity.sum()
    rows = (1 - stay) * random.dirichlet(topics * popularity, topics) + stay * np.eye(topics)
    steps = [random.choice(topics, TRAILS, p=popularity)]
    lengths = random.geometric(1 / MEAN_LENGTH, TRAILS)
    for _ in range(lengths.max()):
        steps.append((rows.cumsum(axis=1)[steps[-1], :-1] < random.random((TRAILS, 1))).sum(axis=1))
    path = work_file(f"topics-{topics}-{chain}.txt")
    trails = zip(np.transpose(steps).tolist(), lengths, strict=True)
    path.write_text("".join(" ".join(map(str, trail[:length])) + "\n" for trail, length in trails))
    return path


def measure(name: str, log: Command, order: int, distributions: int) -> None:
    method: Command = ["--method", "compress", "--order", order, "--distributions", distributions]
    done = run([*TRAILCHAIN, "fit", *log, "--format", "trails", *method, "--json"])
    fit = done.json()
    contexts = sum(item["contexts"] for item in fit["classes"])
    standing = "proved" if fit["optimal"] else f"gap {fit['gap']:.2%}"
    print(
        f"{name}, order {order}, {contexts:,} contexts, t = {distributions}: {fit['log_likelihood']:,.1f}, "
        f"{standing}, {done.seconds:.1f} s, {done.peak_gb:.2f} GB",
        flush=True,
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, nargs="+", default=[40], help="numbers of states to try a proof at")
    sizes = parser.parse_args(arguments).topics
    for topics in sizes:
        for chain in CHAINS:
            measure(f"{chain} topics", [topic_log(topics, chain)], 1, 5)
    if "TRAILCHAIN_DATA" not in os.environ:
        print("\nThe public logs were not run: set TRAILCHAIN_DATA to their folder.")
        return
    for topics in sizes:
        for name in ("us_flights.ngram.gz", "wikispeedia.ngram.gz"):
            measure(name, [public_log(name), "--top-states", topics - 1], 1, 5)  # the rest make one more state
    for distributions in range(1, 19):
        measure("MSNBC", [public_log("msnbc990928.seq.gz")], 1, distributions)
    measure("MSNBC", [public_log("msnbc990928.seq.gz")], 5, 256)
    measure("Wikispeedia", [public_log("wikispeedia.ngram.gz")], 2, 256)


if __name__ == "__main__":
    main()
