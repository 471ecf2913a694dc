"""What `compare` returns, and how it reads."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import path_text, plural
from trailchain.engine.journeys.comparison.cohorts import Cohort, Unit
from trailchain.engine.trails.account import Account

SHOWN_CONTEXTS = 10
CHANGES = {
    "history": "",
    "next": "",
    "steps": ",d",
    "baseline": ".1%",
    "share": ".1%",
    "difference": "+.1%",
    "difference_low": "+.1%",
    "difference_high": "+.1%",
    "q_value": ".1e",
}
CONTEXTS = {"history": "", "steps": ",d", "distance": ".1%", "transitions": "d"}
EVIDENCE = {
    "user": "Each user is one piece of evidence, however much they click.",
    "trail": "Each trail is one piece of evidence, as the data has no users or has weights.",
    "user fold": "Counts hold no users, so their ten folds are the units of evidence. The logs would show more.",
    "trail fold": "Counts hold no trails, so their ten folds are the units of evidence. The logs would show more.",
}


@dataclass(frozen=True)
class Change:
    """A transition that differs. It has `share` of the group's `steps` out of `history`, and `baseline` of others'."""

    group: str
    history: list[str | None]
    next: str | None
    steps: int
    baseline: float
    share: float
    difference: float
    difference_low: float
    difference_high: float
    ratio: float
    z: float
    p_value: float
    q_value: float
    context_distance: float

    @classmethod
    def of(cls, group: str, history: list[str | None], following: str | None, *figures: float) -> "Change":
        steps, share, baseline, margin, distance, z, p, q = figures
        difference, ratio = share - baseline, share / baseline if baseline else math.inf
        interval = max(difference - margin, -1), min(difference + margin, 1)
        return cls(
            group, history, following, round(steps), baseline, share, difference, *interval, ratio, z, p, q, distance
        )

    def clause(self) -> str:
        history = path_text(self.history, "the start")
        step = "end the trail" if self.next is None else f"go to {self.next}"
        return f"after {history}, {self.share:.1%} of steps in {self.group} {step}, against {self.baseline:.1%}"


@dataclass(frozen=True)
class ContextChange:
    """A history that differs. `distance` is the share of steps that would have to move for the sides to agree."""

    group: str
    history: list[str | None]
    steps: int
    distance: float
    transitions: int

    @classmethod
    def of(cls, changes: Sequence[Change]) -> Iterator["ContextChange"]:
        """In the order of each context's first change."""
        found = Counter((c.group, tuple(c.history), c.steps, c.context_distance) for c in changes)
        for (group, history, steps, distance), transitions in found.items():
            yield cls(group, list(history), steps, distance, transitions)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Where behaviour differs. `transitions` and `echoes` together are the discoveries, each clearest first."""

    inputs: tuple[Account, ...]
    groups: tuple[Cohort, ...]
    left_out: tuple[Cohort, ...]
    unit: Unit
    order: int
    false_discovery_rate: float
    tested: int
    different: bool
    transitions: tuple[Change, ...]
    contexts: tuple[ContextChange, ...]
    echoes: tuple[Change, ...]

    def parts(self) -> list[str | Table]:
        opening = [*(account.sentences() for account in self.inputs), self._setting(), self._finding()]
        return [*opening, *(self.tables().values() if self.different else [])]

    def tables(self) -> dict[str, Table]:
        group = {"group": ""} if len(self.groups) > 2 else {}
        sides = "each group" if group else self.groups[1].name, "all others" if group else self.groups[0].name
        title = "Transitions that differ, clearest first: share is for {}, baseline for {}".format(*sides)
        return {
            "transitions": Table.of(title, self.transitions, group | CHANGES),
            "contexts": Table.of(
                "Histories that differ most clearly: distance is the share of steps that went elsewhere",
                self.contexts[:SHOWN_CONTEXTS],
                group | CONTEXTS,
            ),
        }

    def _setting(self) -> str:
        groups = list(map(_described, self.groups))
        text = (
            f"Compared {groups[1]} with {groups[0]}."
            if len(groups) == 2
            else f"Compared each of {', '.join(groups)} with the rest."
        )
        if self.left_out:
            text += f" Left out for too little data: {', '.join(map(_described, self.left_out))}."
        return f"{text} {EVIDENCE[self.unit]}"

    def _finding(self) -> str:
        tested = f"{plural(self.tested, 'transition')} tested, after histories of up to {plural(self.order, 'state')}"
        if not self.different:
            return f"No difference found in the {tested}. A small one could still hide in this much data."
        found = len(self.transitions) + len(self.echoes)
        text = (
            f"Behaviour differs in {found:,} of the {tested}; expect at most {self.false_discovery_rate * 100:g}% of "
            f"those to be false alarms. The clearest: {self.transitions[0].clause()}."
        )
        if self.echoes:
            repeats = plural(len(self.echoes), "repeat")
            text += f" The table leaves out {repeats} of a clearer one at another length of history."
        return text


def _described(cohort: Cohort) -> str:
    users = "" if cohort.users is None else f"{plural(cohort.users, 'user')}, "
    return f"{cohort.name} ({users}{plural(cohort.trails, 'trail')})"
