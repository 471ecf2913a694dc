"""What followed each state and each history, in trails cut at their first goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, join_columns
from trailchain.engine.base.results import Table
from trailchain.engine.journeys.members import Members
from trailchain.engine.journeys.rates import Rates, z_score

FEWEST_VISITS = 30  # to a history of several states
LISTED_HISTORIES = 8  # that raise the chance, and as many that lower it
TRAILS = 0  # the row of the empty history


@dataclass(frozen=True)
class Observed:
    """A row for each of the `histories`, which are oldest first. One that reaches a trail's start begins with 0.

    A try is a visit, and it succeeds if its trail goes on to a goal. `steps` is how many that takes on average.
    """

    histories: Mapping[tuple[int, ...], int]
    rates: Rates
    steps: Floats
    passing: Ints  # [2, state]: the trails that visit it, and those of them that reach a goal

    @classmethod
    def of(cls, members: Members, goals: Sequence[int], deepest: int) -> "Observed":
        db, values = members.db, {"members": members.table, "goals": goals}
        histories: list[tuple[int, ...]] = []
        parts = []
        for depth in range(deepest + 1):
            rows = db.arrays("journeys/attribution/rates", depth=depth, fewest=FEWEST_VISITS * (depth > 1), **values)
            states = [rows.pop(f"state{back}").tolist() for back in range(depth, 0, -1)]
            histories += zip(*states, strict=True) if depth else [()]
            parts.append(list(rows.values()))
        tries, won, tries_tries, tries_won, won_won, steps = join_columns(parts)
        squares = np.stack([tries_tries, tries_won, tries_won, won_won], axis=-1).reshape(-1, 2, 2)
        rows, passing = db.arrays("journeys/attribution/passing", **values), np.zeros((2, members.states + 1), np.int64)
        passing[:, rows["state"]] = rows["trails"], rows["reached"]
        numbers = {history: row for row, history in enumerate(histories)}
        return cls(numbers, Rates(np.stack([tries, won], axis=-1), squares), _ratio(steps, won), passing)

    def _columns(self, rows: Ints) -> dict[str, Any]:
        """A row of −1 is a history that was never seen."""
        low, high = self.rates.interval
        figures = {"chance": self.rates.rate, "chance_low": low, "chance_high": high, "steps": self.steps}
        visits = np.where(rows < 0, 0, self.rates.tries[rows]).astype(np.int64)
        return {"visits": visits} | {name: np.where(rows < 0, np.nan, each[rows]) for name, each in figures.items()}

    @cached_property
    def by_state(self) -> dict[str, Any]:
        (trails, reached), (all_trails, all_reached) = self.passing, self.rates.sums[TRAILS]
        return {
            "trails": trails,
            "rate_with": _ratio(reached, trails),
            "rate_without": _ratio(all_reached - reached, all_trails - trails),
            **self._columns(np.array([self.histories.get((state,), -1) for state in range(len(trails))])),
        }

    def telling_histories(self, labels: Sequence[str | None]) -> Table:
        """The histories whose chance is most surely far from their last state's."""
        histories = [history for history in self.histories if len(history) > 1]
        own, shorter, last = (
            np.array([self.histories[history[start:]] for history in histories], np.int64) for start in (0, 1, -1)
        )
        # The best of many histories is lucky, so the margin widens with their number (Bonferroni).
        critical_z = NormalDist().inv_cdf(1 - 0.025 / max(len(own), 1))
        change, z = self.rates.rate[own] - self.rates.rate[last], self._z(own, last)
        order = np.argsort(-np.abs(change) * (1 - critical_z / np.maximum(z, 1)), kind="stable")
        # A history that says no more than its shorter form would only repeat that one.
        order = order[(np.minimum(z, self._z(own, shorter)) > critical_z)[order]]
        best = np.concatenate([order[sign * change[order] > 0][:LISTED_HISTORIES] for sign in (1, -1)])
        best = best[np.argsort(-change[best], kind="stable")]
        columns = {
            "history": [[labels[state] for state in histories[place]] for place in best],
            **self._columns(own[best]),
            "last_state_alone": self.rates.rate[last[best]],
            "change": change[best],
        }
        formats = {"history": "", "visits": ",d", "chance": ".1%", "last_state_alone": ".1%", "change": "+.1%"}
        return Table("Histories that most raise or lower the chance", columns, formats, name="histories")

    def _z(self, part: Ints, whole: Ints) -> Floats:
        """How surely each part of some visits differs from the rest of them."""
        own, both = self.rates[part], self.rates[whole]
        tries, won = (both.sums - own.sums).T
        effect = both.tries / both.worth
        # A few successes say little of how alike a unit's visits are, so the whole speaks too.
        worth = np.minimum(own.worth, own.tries / np.minimum(effect, own.squares[:, 0, 0] / own.tries))
        return np.abs(z_score(own.rate, worth, won / np.maximum(tries, 1), np.maximum(tries / effect, 1e-6)))

    def longest_match(self, history: Sequence[int]) -> tuple[int, ...]:
        """The longest end of a history that has a row."""
        length = 0
        while length < len(history) and tuple(history[-length - 1 :]) in self.histories:
            length += 1
        return tuple(history[len(history) - length :])


def _ratio(top: Ints | Floats, bottom: Ints | Floats) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
