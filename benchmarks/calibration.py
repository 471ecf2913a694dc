"""How often the verdict is right on simulated logs of known order and faults. It measures rates, not times."""

import argparse
import logging
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

import trailchain as tc
from benchmarks import causes
from benchmarks.chains import Source, Trail, layered
from trailchain.engine.base.text import align
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.order.verdict import Verdict

ORDERS = [1, 2, 1, 3, 1, 4, 1, 2, 3, 0]
COVERED = 20  # steps for each context of the true order
AMPLE = 5  # steps for each context of the highest order


@dataclass(frozen=True)
class Trial:
    source: str
    order: int
    sweep: Sweep

    @property
    def verdict(self) -> Verdict:
        assert self.sweep.verdict
        return self.sweep.verdict

    def steps_per_context(self, order: int) -> float:
        return (self.sweep.input.events + self.sweep.input.trails) / self.sweep.orders[order].contexts


@dataclass(frozen=True)
class Rate:
    name: str
    logs: int
    failures: Sequence[Trial | causes.FaultTrial]
    allowed: float

    @property
    def met(self) -> bool:
        return self.logs > 0 and len(self.failures) <= self.allowed * self.logs


def _sweep(trails: list[Trail], rng: random.Random) -> Sweep:
    """Half of the logs name their users, and so fold by user; the others fold by trail."""
    if rng.random() < 0.5:
        sweep = tc.sweep(trails)
    else:
        users = [user for user, trail in enumerate(trails) for _ in trail]
        log = pd.DataFrame({"user": users, "state": [state for trail in trails for state in trail]})
        sweep = tc.sweep(log, user="user", state="state")
    return replace(sweep, evaluation=None)  # hundreds of them would fill the memory


def _between(low: float, high: float, rng: random.Random) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_trial(seed: int, most_events: int = 200_000) -> Trial:
    rng, order = random.Random(seed), ORDERS[seed % len(ORDERS)]
    states = round(_between(4, rng.choice([30, 2000]), rng))
    links = rng.choice([states, min(states, rng.randint(2, 8))])
    skew = rng.choice([0, 1, 1.5])
    # A high concentration keeps a distribution near its mean, which tells states apart only when it is skewed.
    concentration = _between(1, 10 if order > 1 else 10_000 if skew else links, rng)
    source = Source(order, states, links, skew, concentration, _between(3, 30, rng))
    trails = source.draw(round(_between(3000, most_events, rng)), rng)
    return Trial(f"seed {seed}, {source}", order, _sweep(trails, rng))


def layered_trial(seed: int) -> Trial:
    """The number of trails runs from far fewer than the paths through the layers to many more."""
    rng, order = random.Random(seed), 2 + seed % 4
    width = round(_between(3, 20_000 ** (1 / order), rng))
    trails = round(_between(20, 30_000, rng))
    return Trial(f"seed {seed}, {order} layers of {width}", order, _sweep(layered(order, width, trails, rng), rng))


def rates(trials: Sequence[Trial], layers: Sequence[Trial]) -> Iterator[Rate]:
    def rate(name: str, chosen: Sequence[Trial], right: Callable[[Trial], bool], allowed: float) -> Rate:
        return Rate(name, len(chosen), [trial for trial in chosen if not right(trial)], allowed)

    def exact(trial: Trial) -> bool:
        return trial.verdict.order == trial.order

    def found_or_limited(trial: Trial) -> bool:
        return exact(trial) or (trial.verdict.limited_by == "data" and not trial.verdict.markovian)

    first = [trial for trial in trials if trial.order == 1]
    covered = [trial for trial in trials if trial.order and trial.steps_per_context(trial.order) >= COVERED]
    ample = [trial for trial in first if trial.steps_per_context(-1) >= AMPLE]
    memory = [trial for trial in trials if trial.order > 1]
    enough = [trial for trial in layers if trial.steps_per_context(trial.order) >= COVERED]
    yield rate("order 1: not called non-Markovian", first, lambda t: t.verdict.markovian is not False, 0.01)
    yield rate("order 1, ample data: called Markovian", ample, lambda t: t.verdict.markovian is True, 0.05)
    yield rate("orders 1 to 4, covered: exact", covered, exact, 0.05)
    yield rate("orders 2 to 4: not called Markovian", memory, lambda t: not t.verdict.markovian, 0.01)
    yield rate("any order: not overstated", trials, lambda t: t.verdict.order <= t.order, 0.01)
    yield rate(
        "orders 2 to 4: no false cause over a fifth", memory, lambda t: causes.false_share(t.verdict) <= 0.2, 0.05
    )
    yield rate("order 0: exact", [trial for trial in trials if not trial.order], exact, 0.05)
    yield rate("layered: exact, or limited by data", layers, found_or_limited, 0)
    yield rate("layered, covered: exact", enough, exact, 0)


def fault_rates(trials: Sequence[causes.FaultTrial]) -> Iterator[Rate]:
    for name, chosen, right, allowed in causes.checks(trials):
        yield Rate(name, len(chosen), [trial for trial in chosen if not right(trial)], allowed)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=400, help="random chains; a fifth as many layered ones are added")
    parser.add_argument(
        "--faulty", type=int, default=20, help="logs with each fault alone; the others are in proportion"
    )
    parser.add_argument("--repeats", type=int, default=100, help="logs of each site for the gain's interval")
    parser.add_argument("--seed", type=int, default=0, help="of the first log")
    options = parser.parse_args(arguments)
    logging.getLogger("trailchain").setLevel(logging.ERROR)
    seeds = range(options.seed, options.seed + options.logs)
    trials = [random_trial(seed) for seed in seeds]
    results = list(rates(trials, [layered_trial(seed) for seed in seeds[: options.logs // 5]])) if trials else []
    if options.faulty:
        results += fault_rates([causes.fault_trial(*drawn) for drawn in causes.plan(options.faulty, options.seed)])
    if options.repeats:
        intervals = list(causes.interval_trials(options.repeats, options.seed))
        missed = [trial for trial, holds in intervals if not holds]
        results.append(Rate("users who differ and return: the interval holds", len(intervals), missed, 0.05))
    rows = [[r.name, str(r.logs - len(r.failures)), str(r.logs), f"{1 - r.allowed:.0%}"] for r in results]
    print(align([["", "right", "of", "target"], *rows], [False, True, True, True]))
    if covered := [trial for trial in trials if trial.order and trial.steps_per_context(trial.order) >= COVERED]:
        opinions = pd.DataFrame([vars(trial.sweep.second_opinions) for trial in covered])
        print(f"\nSecond opinions that are exact on the {len(covered)} covered logs")
        print(opinions.eq([trial.order for trial in covered], axis=0).sum().to_string(), end="\n\n")
    for result in results:
        for trial in result.failures:
            print(f"Wrong ({result.name}): {trial.source}: {trial.verdict.text}")
    if not all(result.met for result in results):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
