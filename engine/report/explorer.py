"""The commonest contexts of a model with its predictions for them, which the page's explorer looks up."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.base.text import printable
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.contexts import ROOT
from trailchain.engine.models.model import Model

MOST_HISTORIES = 5000
TOP = 8
MOST_BYTES = 3_000_000
ESCAPED_BYTES = 5  # what a page adds to each <, >, & and ' in its data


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


def explorer(model: Model, histories: Sequence[History], first: Sequence[str | None]) -> dict[str, Any]:
    """States index `names`, where 0 is the reset state. Each history is (states, support, next states, their chances).

    The explorer opens at the history `first` if it holds that, and otherwise at the commonest.
    """
    numbers: dict[str | None, int] = {None: RESET}
    rows, size = [], 0
    for history in histories:
        states = [model.labels[state] for state in history.states]
        prediction = model.predictor.predict(states, TOP)
        following = [item.state for item in prediction.predictions]
        names = [name for name in dict.fromkeys(states + following) if name not in numbers]
        added = {name: number for number, name in enumerate(names, len(numbers))}
        row = [
            [numbers.get(name, added.get(name)) for name in states],
            history.support,
            [numbers.get(name, added.get(name)) for name in following],
            [item.probability for item in prediction.predictions],
        ]
        text = json.dumps([row, [printable(str(name)) for name in names]])
        size += len(text) + ESCAPED_BYTES * sum(map(text.count, "<>&'"))
        if size > MOST_BYTES:
            break
        numbers |= added
        rows.append(row)
    opening = [numbers.get(name) for name in first]
    held = [row[0] for row in rows]
    return {
        "first": opening if opening in held else next((states for states in held if states != [RESET]), [RESET]),
        "names": [None if name is None else printable(name) for name in numbers],
        "histories": rows,
        "order": model.order,
        "complete": len(rows) == model.contexts - 1,
    }
