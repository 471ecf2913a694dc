"""The commonest contexts of a model, with the steps that followed them in the log."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.models.contexts import ROOT
from trailchain.engine.models.model import Model

MOST_HISTORIES = 5000


@dataclass(frozen=True)
class History:
    """A context and what followed it. `states` are numbers, oldest first; a leading 0 is the trail's start."""

    states: tuple[int, ...]
    support: int
    next: Ints
    n: Ints


def common_histories(model: Model) -> list[History]:
    """Commonest first and, among equals, shortest first. So a history's parts always come before it."""
    contexts, distributions = model.arrays.contexts, model.arrays.distributions
    support = distributions.support[contexts.overall]
    least = np.partition(support[1:], -MOST_HISTORIES)[-MOST_HISTORIES] if len(support) > MOST_HISTORIES else 0
    common = np.flatnonzero(support >= least)
    states: dict[int, tuple[int, ...]] = {ROOT: ()}
    histories = []
    for context in common[np.argsort(-support[common], kind="stable")][1 : MOST_HISTORIES + 1].tolist():
        states[context] = (int(contexts.state[context]), *states[int(contexts.parent[context])])
        own = contexts.overall[context]
        rows = slice(distributions.starts[own], distributions.starts[own + 1])
        histories.append(
            History(states[context], int(support[context]), distributions.next[rows], distributions.n[rows])
        )
    return histories
