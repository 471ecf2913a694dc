"""The chance of reaching a goal after a history. Its log-odds are a sum of weights, each for some facts."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailchain.engine.base.arrays import Bools, Floats, Ints, find, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.goal.histories import BAND_OF, BANDS, FACTS, STATE_FACTS, Histories, before_goal

ANY = -1
UNKNOWN = 0  # the length of a history whose start is not known
LATEST = FACTS[:3]
SUREST = 30  # log-odds
COLUMNS = {**dict.fromkeys(FACTS, "integer"), "weight": "double"}


@dataclass(frozen=True)
class GoalChance:
    """`table` has the COLUMNS. A row adds its weight to the log-odds of each history that has its facts.

    state1 is the current state, state2 the one before it, or 0 before the trail's start, and `first` the first.
    `length`, `repeats` (the visits to the current state) and `variety` (the distinct states) are rounded down to
    BANDS. A trail must have `visited` that state, at least `times` times. A fact that is ANY does not matter, and
    the facts that do matter are the row's term.

    Rows whose length is UNKNOWN belong to no term. They are a model of their own, of the LATEST states alone.
    """

    goals: tuple[int, ...]
    states: int  # they are numbered from 1, and any higher number is a state that was never seen
    rate: float  # the share of trails that reach a goal
    base: float  # the log-odds before any weight
    table: Mapping[str, NDArray[Any]]

    @cached_property
    def terms(self) -> dict[tuple[str, ...], Ints]:
        """The rows of each term."""
        code = sum((self.table[name] != ANY).astype(np.int64) << bit for bit, name in enumerate(FACTS))
        code = np.where(self.table["length"] == UNKNOWN, -1, code)
        return {
            tuple(name for bit, name in enumerate(FACTS) if one >> bit & 1): np.flatnonzero(code == one)
            for one in np.unique(code[code >= 0]).tolist()
        }

    def after(self, history: Sequence[int] | Ints, *, mid_trail: bool = False) -> float:
        """The chance of a trail that began with these states, or with `mid_trail` of one that came to them."""
        states = [min(int(state), self.states + 1) for state in history]
        if not states or not set(self.goals).isdisjoint(states):
            return 1.0 if states else self.rate
        facts, latest = dict.fromkeys(FACTS, ANY), states[:-4:-1]
        if mid_trail:
            ends = (dict(zip(LATEST, latest[:length], strict=False)) for length in range(len(latest) + 1))
            cases = [facts | end | {"length": UNKNOWN} for end in ends]
        else:
            visits = Counter(states)
            counts = {"length": len(states), "repeats": visits[states[-1]], "variety": len(visits)}
            known = dict(zip(LATEST, [*latest, RESET, RESET], strict=False), first=states[0])
            known |= {name: int(BAND_OF[min(count, BANDS[-1])]) for name, count in counts.items()}
            cases = []
            for term in self.terms:
                case = facts | {name: known[name] for name in term if name in known}
                if "times" in term:
                    cases += (case | {"visited": s, "times": n} for s in visits for n in BANDS if n <= visits[s])
                else:
                    cases += (case | {"visited": state} for state in visits) if "visited" in term else [case]
        odds = self.base + sum(self._weights.get(tuple(case.values()), 0) for case in cases)
        return 1 / (1 + math.exp(-min(max(odds, -SUREST), SUREST)))

    @cached_property
    def _weights(self) -> dict[tuple[int, ...], float]:
        rows = zip(*(self.table[name].tolist() for name in FACTS), strict=True)
        return dict(zip(rows, self.table["weight"].tolist(), strict=True))

    def along(self, state: Ints, events: Ints) -> Floats:
        """The chance after each event of trails that lie end to end. From a trail's first goal on, it is 1."""
        histories = Histories(np.minimum(state, self.states + 1), events[events > 0])
        odds = np.full(len(state), self.base)
        for term, (keys, weights, paired) in self._lookups.items():
            places, values = histories.cases(term, paired)
            row, found = find(keys, self._keys(values))
            weight = weights[row] * found
            weight = weight if places is None else sums_by(places, weight, len(state))
            odds += histories.running(weight) if "times" in term else weight
        return np.where(before_goal(state, events, self.goals)[0], logistic(odds), 1)

    @cached_property
    def _lookups(self) -> dict[tuple[str, ...], tuple[Ints, Floats, Bools]]:
        """For each term its sorted keys, their weights, and the states that it names as visited."""
        lookups = {}
        for term, rows in self.terms.items():
            keys = self._keys([self.table[name][rows] for name in term])
            order, paired = np.argsort(keys), np.isin(np.arange(self.states + 2), self.table["visited"][rows])
            lookups[term] = keys[order], self.table["weight"][rows[order]], paired
        return lookups

    def _keys(self, values: Sequence[Ints]) -> Ints:
        return np.asarray(np.ravel_multi_index(tuple(values), (max(self.states + 1, BANDS[-1]) + 1,) * len(values)))

    def to_json(self) -> dict[str, Any]:
        """All but the table."""
        return {"goals": list(self.goals), "states": self.states, "rate": self.rate, "base": self.base}

    @classmethod
    def from_json(cls, about: Mapping[str, Any], table: Mapping[str, NDArray[Any]]) -> "GoalChance":
        """Raises ValueError if these are not what a fit could give."""
        goals, states = tuple(int(goal) for goal in about["goals"]), int(about["states"])
        chance = cls(goals, states, float(about["rate"]), float(about["base"]), table)
        sound = (
            goals
            and all(1 <= goal <= states for goal in goals)
            and 0 <= chance.rate <= 1
            and np.isfinite(table["weight"].sum() + chance.base)
            and all(((table[name] >= ANY) & (table[name] <= states)).all() for name in STATE_FACTS)
            and all(np.isin(table[name], (ANY, UNKNOWN, *BANDS)).all() for name in FACTS if name not in STATE_FACTS)
            and all(0 < len(term) <= 3 and ("times" not in term or term == FACTS[-2:]) for term in chance.terms)
        )
        if not sound:
            raise ValueError("its chances of reaching the goal are malformed")
        return chance


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -SUREST, SUREST))))
