"""The explorer's data: `predict`'s own answers for the commonest histories, so that the page only looks them up."""

import json
from collections.abc import Sequence
from typing import Any

from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.model import Model
from trailchain.engine.report.histories import History
from trailchain.engine.text import printable

TOP = 8
MOST_BYTES = 3_000_000
ESCAPED_BYTES = 5  # what a page adds to each <, >, & and ' in its data


def explorer(model: Model, histories: Sequence[History], first: Sequence[str | None]) -> dict[str, Any]:
    """States index `names`, where 0 is the reset state. Each history is (states, support, next states, their chances).

    The explorer opens at the history `first` if it holds that, and otherwise at the commonest.
    """
    numbers: dict[str | None, int] = {None: RESET}
    rows, size = [], 0
    for history in histories:
        states = [model.labels[state] for state in history.states]
        mid_trail = states[0] is not None
        prediction = model.predict(states if mid_trail else states[1:], top=TOP, mid_trail=mid_trail)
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
