"""Random maps of every kind, and what each must mean, worked out on tuples."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import oracle
import pytest

import trailchain as tc
from trailchain.engine.fitters.fitter import Training
from trailchain.engine.models.assembly import ALONE, ContextMap

ORDER = 3


def trimmed(history):
    """With at most one reset at its start."""
    while history[:2] == (None, None):
        history = history[1:]
    return history


@dataclass
class Case:
    trails: list
    model: tc.Model
    kept: set
    pool: dict

    def match(self, history):
        return next(history[i:] for i in range(len(history) + 1) if history[i:] in self.kept)

    def raw_counts(self):
        """For each context or pool that serves some step, its counts."""
        counts = defaultdict(Counter)
        for (history, following), n in oracle.steps(self.trails, ORDER).items():
            context = self.match(history)
            counts[self.pool.get(context, context)][following] += n
        if () in counts:
            counts[()] = oracle.by_context(self.trails, 0)[()]
        return dict(counts)


def random_case(seed, smoothed):
    rng = random.Random(seed)
    trails = oracle.random_trails(rng, rng.randint(2, 5), rng.randint(5, 60), 6)
    counts = tc.count(trails, max_order=ORDER)
    training = Training(counts, smoothed)
    histories = [[()]]
    for level in training.tree.levels[1:]:
        histories.append(
            [(counts.labels[s], *histories[-1][p]) for p, s in zip(level.parent, level.state, strict=True)]
        )
    share = rng.choice([0.05, 0.3, 0.9])
    marked = {trimmed(history) for level in histories for history in level if rng.random() < share}
    kept = {history[i:] for history in marked for i in range(len(history) + 1)} | {()}
    case = Case(trails, None, kept, {})
    if seed % 2:
        serving = sorted(case.raw_counts().keys() - {()}, key=repr)
        case.pool = {context: rng.randrange(4) for context in serving if rng.random() < 0.6}
    chosen = marked | case.pool.keys()
    context_map = ContextMap(
        training.tree,
        {k: np.array([trimmed(history) in chosen for history in level]) for k, level in enumerate(histories)},
        {
            k: np.array([case.pool.get(trimmed(history), ALONE) for history in level])
            for k, level in enumerate(histories)
        },
    )
    case.model = tc.Model(training.tables(context_map), "random", {}, (), counts.account)
    return case


@pytest.fixture(scope="session", params=range(8))
def case(request):
    return random_case(request.param, smoothed=request.param % 3 > 0)
