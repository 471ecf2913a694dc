"""What those who stop at a step did next, and the earlier histories that change the chance of going on.

A history is what came before a trail's first arrival at the step. That moment does not depend on what followed, as the
choice of its best attempt would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Floats, group
from trailchain.engine.base.text import ARROW, path_text
from trailchain.engine.journeys.rates import Contrast, Rates, p_values, products, z_score
from trailchain.engine.order.discoveries import q_values
from trailchain.engine.trails.trails import Trails

LONGEST = 3  # states before the step
FEWEST_TRAILS = 20  # with a history, and without it
SHOWN_NEXT = 5
ALL, EARLIER = -2, -1  # in place of a history's length: every trail at the step, and a state at any time before it


@dataclass(frozen=True)
class NextStep:
    """`n` of the examined trails that stop at a step went to `state` next. None is the trail's end."""

    state: str | None
    n: int
    share: float


@dataclass(frozen=True)
class History:
    """Of the `trails` that came to a step with this history, `rate` go on, against `baseline` of the others.

    It ends with the step's own state, unless it is one state that came at any time `earlier`.
    """

    history: list[str | None]
    earlier: bool
    trails: int
    rate: float
    baseline: float
    difference: float
    difference_low: float
    difference_high: float
    q_value: float

    def text(self, step: str) -> str:
        return path_text(self.history) + (f"{ARROW}(any states){ARROW}{step}" if self.earlier else "")


def next_steps(read: Trails, judged: str, shares: Sequence[float]) -> list[list[NextStep]]:
    """For each step, the commonest states that follow it in the trails that stop there."""
    found: list[list[NextStep]] = [[] for _ in range(len(shares) + 1)]
    values = {"progress": judged, "trails": read.relation, "shares": shares, "top": SHOWN_NEXT}
    for level, state, n, total in read.db.rows("journeys/funnels/next_steps", **values):
        found[level - 1].append(NextStep(read.labels[state], n, n / total))
    return found


def telling_histories(
    read: Trails, progress: str, shares: Sequence[float], settings: dict[str, Any], rate: float, inflation: float
) -> tuple[list[list[History]], int]:
    """For each step, the histories that matter, clearest first; and how many were tested, all as one family."""
    rows = read.db.arrays(
        "journeys/funnels/histories",
        progress=progress,
        trails=read.relation,
        shares=shares,
        longest=LONGEST,
        fewest=(fewest := FEWEST_TRAILS * inflation),
        **settings,
    )
    found: list[list[History]] = [[] for _ in range(len(shares) + 1)]
    if not len(rows["step"]):
        return found, 0
    columns = [rows[name].astype(np.int64) for name in ("step", "length", *(f"h{i}" for i in range(LONGEST + 1)))]
    histories = group(columns[0], columns[1] - ALL, *columns[2:])
    keys = [tuple(key) for key in np.stack(columns, axis=-1)[histories.first_row].tolist()]
    units, wholes = (np.stack([rows[n], rows[y]], axis=-1).astype(float) for n, y in ("ny", ("all_n", "all_y")))
    own = Rates.of(histories.of_row, len(keys), copies := rows["copies"].astype(float), units, inflation)
    shared = products(histories.of_row, len(keys), copies, units, wholes)

    place = {key: number for number, key in enumerate(keys)}
    everyone = np.array([place[key[0], ALL, *[0] * (LONGEST + 1)] for key in keys])
    parent = np.array([place.get(_shorter(key), whole) for key, whole in zip(keys, everyone, strict=True)])
    others = own[everyone].without(own, shared)
    contrast = Contrast.of(own, others, shared - own.squares)
    # One that only repeats a shorter history, or has too few beside it, is not worth a test.
    tested = np.flatnonzero((own.tries[parent] - own.tries >= fewest) & (others.tries >= fewest))
    z = _with_parents(contrast.z[tested], own[tested], own[parent[tested]], parent[tested] != everyone[tested])
    q = q_values(p_values(z))

    named: set[tuple[int, int, bool]] = set()
    for test in sorted(np.flatnonzero(q <= rate).tolist(), key=lambda test: -round(abs(float(z[test])), 9)):
        (step, length, *states), row = keys[tested[test]], tested[test]
        # A state that comes just before the step also comes earlier. The clearer of the two is enough.
        if length in (EARLIER, 1):
            if (mention := (step, states[1], bool(z[test] > 0))) in named:
                continue
            named.add(mention)
        history = [read.labels[state] for state in (states[1:2] if length == EARLIER else states[length::-1])]
        figures = own.rate[row], others.rate[row], contrast.difference[row], contrast.low[row], contrast.high[row]
        found[step - 1].append(
            History(history, length == EARLIER, int(own.tries[row]), *map(float, (*figures, q[test])))
        )
    return found, len(tested)


def _shorter(key: tuple[int, ...]) -> tuple[int, ...]:
    step, length, *states = key
    return (step, length - 1, *states[:length], *[0] * (LONGEST + 1 - length)) if length > 0 else ()


def _with_parents(z: Floats, own: Rates, parent: Rates, has_parent: Any) -> Floats:
    """The weaker of each history's two tests: against all other trails, and against the rest of its shorter history."""
    tries, successes = (parent.sums - own.sums).T
    worth = tries * np.minimum(parent.worth / parent.tries, own.worth / own.tries)
    within = z_score(own.rate, own.worth, successes / tries, worth)
    weaker = np.where(within * z > 0, np.sign(z) * np.minimum(np.abs(z), np.abs(within)), 0)
    return np.where(has_parent, weaker, z)
