"""How often the verdict names the right cause on logs with known faults. `calibration` runs it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import trailchain as tc
from benchmarks.faults import FAULTS, IN_TABLES, faulty_log, random_site

EVENTS = (20_000, 45_000, 45_000, 90_000, 200_000)
FALSE_SHARE = 0.2
NEED_TIMES = ("ties", "relinking", "kinds")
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

    @property
    def false_share(self) -> float:
        """The largest share of a cause that the log does not have."""
        true = {"sequence", "going_back", *(FAULTS[fault][0] for fault in self.faults)}
        return max((cause.share for cause in self.verdict.causes if cause.cause not in true), default=0)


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
    yield "memory, no fault: no false cause over a fifth", clean, lambda t: t.false_share <= FALSE_SHARE, 0.05
