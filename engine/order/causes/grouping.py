"""`filter`: the memory that grouping states gives to a log that has none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trailchain.engine.base.arrays import Ints, run_starts, sort_order
from trailchain.engine.order.causes.steps import Steps, Suspect
from trailchain.engine.trails.sample import TrailSample
from trailchain.engine.trails.tally import FOLDS

WALKS = 500  # side by side
COMMON_LINK, COMMON_SHARE = 10, 0.5


@dataclass(frozen=True)
class Grouping:
    """A `twin` with no memory, whose states are grouped as the log's are. The log `ungrouped`, if that is dense."""

    suspect: Suspect
    twin: TrailSample
    ungrouped: TrailSample | None
    labels: Sequence[str | None]


def is_dense(sample: TrailSample) -> bool:
    """Whether most steps follow links that are common enough to show memory."""
    steps = Steps(sample)
    n = steps.links.total(steps.weight)
    return bool(n[n >= COMMON_LINK].sum() > COMMON_SHARE * n.sum())


def grouped_twin(ungrouped: TrailSample, groups: Ints, *, drop_self_loops: bool) -> TrailSample:
    """As many steps of a first-order walk over the log's own states, with each state replaced by its group.

    A walk goes on as another visit to its state did, or to its group if there is no other. Following the visit itself
    would copy the log's trails, and their memory, wherever states are rare.
    """
    state, random = ungrouped.state, np.random.default_rng(0)
    visits = np.bincount(state)
    alone = visits[state] == 1
    peers = np.where(alone, len(visits) + groups[state], state)
    place = np.arange(len(state))
    keys = np.concatenate([state, len(visits) + groups[state]])  # each visit is listed by state and by group
    order = sort_order([keys])
    listed = order % len(state)
    first, size = np.searchsorted(keys[order], peers), np.bincount(keys)[peers]
    own = np.argsort(order)[place + alone * len(state)] - first

    at, walked = np.full(WALKS, len(state) - 1), []
    for _ in range(len(state) // WALKS + 1):
        other = (own[at] + 1 + random.integers(np.maximum(size[at] - 1, 1))) % size[at]
        at = (listed[first[at] + other] + 1) % len(state)
        walked.append(groups[state[at]])
    steps = np.array([*walked, np.zeros(WALKS, np.int64)]).T.ravel()
    lengths = np.diff(np.flatnonzero(steps == 0), prepend=-1)
    unit = np.arange(len(lengths))
    twin = replace(
        ungrouped.with_trails(unit * 0), state=steps, steps=lengths, unit=unit, fold=unit % FOLDS, carried={}
    )
    return twin.of_steps(run_starts(steps) | (not drop_self_loops))
