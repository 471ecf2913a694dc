"""What `attribute` returns, and how it reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import State, labels_of
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import listing, path_text, plural
from trailchain.engine.journeys.attribution.goals import GoalTotal
from trailchain.engine.models.contexts import Contexts
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.trails.account import Account

RULES = ("first_touch", "last_touch", "linear")
CREDIT = ("conversions", "conversions_low", "conversions_high")
CHANCES = {"state": "", "visits": ",d", "chance": ".1%", "chance_low": ".1%", "chance_high": ".1%", "steps": ".1f"}
FEW_CONVERSIONS = 30


def state_table(states: Sequence[str | None], columns: Mapping[str, Any]) -> Table:
    formats = {"state": "", "removal_effect": ".1%", **dict.fromkeys(CREDIT, ",.1f")}
    formats |= ({"value": ",.2f"} if "value" in columns else {}) | dict.fromkeys(RULES, ",.1f")
    return Table("Credit", {"state": states, **columns}, formats, name="states")


def history_table(histories: Sequence[list[str | None]], columns: Mapping[str, Any]) -> Table:
    formats = {"history": "", "visits": ",d", "chance": ".1%", "last_state_alone": ".1%", "change": "+.1%"}
    return Table(
        "Histories that most raise or lower the chance", {"history": histories, **columns}, formats, name="histories"
    )


@dataclass(frozen=True)
class Outlook:
    """The chance of reaching a goal after a history, and the `steps` that it takes the trails that do.

    `context` is the part of the history that the log had `visits` to.
    """

    history: list[str]
    context: list[str | None]
    visits: int
    chance: float
    steps: float | None

    def sentence(self) -> str:
        text = f"After {path_text(self.history) or 'the start'}, the chance of reaching the goal is {self.chance:.1%}"
        if self.steps:
            text += f", in {self.steps:.1f} more steps on average"
        if not self.visits:
            return text + "."
        return f"{text}. That rests on {plural(self.visits, 'visit')} to {path_text(self.context)}."


@dataclass(frozen=True)
class Outlooks:
    """The chance and the steps to go from each node of a chain."""

    model: ModelTables
    nodes: Contexts
    support: Ints
    chance: Floats
    steps: Floats
    goals: Sequence[int]

    def after(self, history: Iterable[State], mid_trail: bool) -> Outlook:
        given = labels_of(history, "history")
        names, resolved = list(filter(None, given)), self.model.plan.resolve(given, mid_trail=mid_trail) or [None]
        states = self.model.numbers_of(resolved).tolist()
        if set(states) & set(self.goals):
            return Outlook(names, [], 0, 1.0, 0.0)
        if unseen := [str(n) for n, s in zip(resolved, states, strict=True) if not self.model.visits[s : s + 1].any()]:
            raise TrailchainError(f"No trail visits {listing(unseen)} before a goal. Check the history's spelling.")
        [context] = self.nodes.match([np.array([state]) for state in reversed(states)], 1).tolist()
        length, node = int(np.searchsorted(self.nodes.level_starts, context, "right")) - 1, context - 1
        matched = [self.model.labels[state] for state in states[-length:]]
        steps = float(self.steps[node]) if self.chance[node] else None
        return Outlook(names, matched, int(self.support[node]), float(self.chance[node]), steps)


@dataclass(frozen=True, repr=False, eq=False)
class Attribution(Result):
    """What leads to a goal. Intervals have 95% confidence and treat each `unit` as one piece of evidence."""

    input: Account
    goals: tuple[GoalTotal, ...]
    order: int
    order_from: Literal["verdict", "option"]
    unit: str
    conversions: int
    value: float | None
    conversion_rate: float
    conversion_rate_interval: tuple[float, float]
    steps: float
    states: Table
    histories: Table
    outlooks: Outlooks = field(repr=False)
    asked: Outlook | None = None

    def after(self, history: Iterable[State], *, mid_trail: bool = False) -> Outlook:
        """The outlook of a trail that began with these states, or with `mid_trail` of one that came to them."""
        return self.outlooks.after(history, mid_trail)

    def parts(self) -> list[str | Table]:
        return [
            self.input.sentences(),
            self._summary(),
            self.states,
            self._reading(),
            replace(
                self.states, title="The chance of reaching the goal from each state", formats=CHANCES, name="chances"
            ),
            *([self.histories] if len(self.histories) else [self._no_histories()]),
            *([self.asked.sentence()] if self.asked else []),
        ]

    def _summary(self) -> str:
        low, high = self.conversion_rate_interval
        goals = " or ".join(f"{goal.state} ({goal.conversions:,})" for goal in self.goals)
        text = (
            f"{self.conversions:,} of {plural(self.input.trails, 'trail')} reach "
            f"{goals if self.goals[1:] else self.goals[0].state}: {self.conversion_rate:.2%} "
            f"(95% interval {low:.2%} to {high:.2%}), in {self.steps:.1f} steps on average"
        )
        text += "." if self.value is None else f", for a value of {self.value:,.2f}."
        text += f" The model remembers the last {plural(self.order, 'state') if self.order > 1 else 'state only'}"
        text += ", the practical order of these trails." if self.order_from == "verdict" else "."
        if self.conversions < FEW_CONVERSIONS:
            text += " That is too few conversions to rely on the credit or its intervals."
        return text

    def _reading(self) -> str:
        text = (
            "A removal effect is the share of conversions that would be lost if every trail stopped at that state. "
            "Conversions are credited in proportion to it. That describes paths; it does not prove cause."
        )
        if direct := sum(goal.direct for goal in self.goals):
            text += f" The last three columns leave out {plural(direct, 'trail')} that began at the goal."
        return text

    def _no_histories(self) -> str:
        if self.order == 1:
            return "At order 1 the chance depends on the last state alone. Use --order 2 to compare histories."
        return "No history changes the chance, against its last state alone, by more than luck could."
