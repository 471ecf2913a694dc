"""How often the verdict names the right cause on logs with known faults. `calibration` runs it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import pandas as pd

import trailchain as tc
from benchmarks.faults import FAULTS, IN_TABLES, Site, faulty_log, random_site

EVENTS = (20_000, 45_000, 45_000, 90_000, 200_000)
FALSE_SHARE = 0.2
NEED_TIMES = ("ties", "relinking", "kinds")
# States, order, kinds of user, and the spread of the logarithm of a user's sessions
DIFFERING = [(8, 2, 3, 1.0), (15, 2, 8, 1.2), (10, 1, 3, 1.2), (30, 2, 2, 1.5)]
PAIRS = [
    pair
    for pair in combinations(FAULTS, 2)
    if not (set(pair) & set(IN_TABLES) and set(pair) & set(NEED_TIMES)) and pair != ("bots", "top rows")
]


@dataclass(frozen=True)
class FaultTrial:
    source: str
    order: int
    faults: tuple[str, ...]
    verdict: tc.Verdict

    @property
    def first_cause(self) -> str | None:
        return self.verdict.causes[0].cause if self.verdict.causes else None


def false_share(verdict: tc.Verdict, faults: Sequence[str] = ()) -> float:
    """The largest share of a cause that the log does not have."""
    true = {"sequence", "going_back", *(FAULTS[fault][0] for fault in faults)}
    return max((cause.share for cause in verdict.causes if cause.cause not in true), default=0)


def fault_trial(seed: int, faults: Sequence[str], order: int, events: int | None = None) -> FaultTrial:
    rng = random.Random(f"{seed} {faults} {order}")
    site, strengths = random_site(rng, order), {fault: FAULTS[fault][1][seed % 3] for fault in faults}
    events = events or rng.choice(EVENTS)
    log, options = faulty_log(site, events, strengths)
    verdict = tc.sweep(log, **options).verdict
    assert verdict
    source = f"seed {seed}, order {order}, {site.states} states, {site.links} links, {events:,} events, {strengths}"
    return FaultTrial(source, order, tuple(faults), verdict)


def plan(logs: int, first_seed: int) -> Iterator[tuple[int, tuple[str, ...], int]]:
    """For each fault `logs` alone and half as many on top of memory; then pairs, and logs with no fault."""
    seeds = range(first_seed, first_seed + logs)
    for fault in FAULTS:
        yield from ((seed, (fault,), 1) for seed in seeds)
        yield from ((seed, (fault,), 2) for seed in seeds[: logs // 2])
    many = range(first_seed, first_seed + 3 * logs)
    yield from ((seed, PAIRS[seed * 11 % len(PAIRS)], 1) for seed in many)
    yield from ((seed, (), 2 + seed % 2) for seed in many)


Check = tuple[str, list[FaultTrial], Callable[[FaultTrial], bool], float]


def checks(trials: Sequence[FaultTrial]) -> Iterator[Check]:
    """Each rate's name, its logs, what is right for one of them, and the share that may be wrong."""

    def not_memory(trial: FaultTrial) -> bool:
        return trial.verdict.markovian is not False

    alone = [trial for trial in trials if trial.order == 1 and len(trial.faults) == 1]
    gaining = [trial for trial in alone if trial.verdict.causes]
    under = [trial for trial in trials if trial.order > 1 and trial.faults]
    clean = [trial for trial in trials if not trial.faults]
    yield "one fault, and a gain: its cause first", gaining, lambda t: t.first_cause == FAULTS[t.faults[0]][0], 0.1
    yield "one fault: not called non-Markovian", alone, not_memory, 0.05
    yield "two faults: not called non-Markovian", [t for t in trials if len(t.faults) > 1], not_memory, 0.05
    yield "memory under a fault: found", under, lambda t: not not_memory(t), 0.05
    yield "memory, no fault: no false cause over a fifth", clean, lambda t: false_share(t.verdict) <= FALSE_SHARE, 0.05


def interval_trials(repeats: int, seed: int) -> Iterator[tuple[FaultTrial, bool]]:
    """Logs of 600 users, and whether each one's interval holds the mean gain of all the logs of its site."""
    for states, order, kinds, spread in DIFFERING:
        rng = random.Random(f"{seed} {states}")
        site, verdicts = Site(rng, states, 5, 6, order), []
        for repeat in range(repeats):
            rows = []
            for user in range(600):
                kind, sessions = rng.randrange(kinds), max(round(rng.lognormvariate(0.5, spread)), 1)
                rows += [(f"{repeat}.{user}", visit, page) for visit in range(sessions) for page in site.trail(kind)]
            counts = tc.count(pd.DataFrame(rows, columns=["user", "session", "state"]), max_order=3)
            verdict = tc.sweep(replace(counts, examiner=None)).verdict  # the causes have no part in the interval
            assert verdict
            verdicts.append(verdict)
        truth = fmean(verdict.gain for verdict in verdicts)
        for verdict in verdicts:
            low, high = verdict.gain_interval
            yield FaultTrial(f"{states} states, true gain {truth:.2%}", order, (), verdict), low <= truth <= high
