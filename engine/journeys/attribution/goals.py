"""Finds the goal states of a log, and cuts its trails at them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import State, labels_named
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.kinds import Log
from trailchain.engine.logs.relations import CONVERSION, VALUE, Events
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import Trails, trails_of

Goal = State | Iterable[State] | None


@dataclass(frozen=True)
class GoalTotal:
    """Trails that reach this goal before any other. `direct` ones begin at it."""

    state: str
    conversions: int
    direct: int
    value: float | None


@dataclass(frozen=True)
class GoalTrails:
    """Trails `whole`, and `cut` at their first goal. If `valued`, these have `value`, for all of a row's copies."""

    whole: Trails
    cut: Trails
    goals: tuple[int, ...]
    totals: tuple[GoalTotal, ...]
    valued: bool


def cut_at_goals(log: Log, goal: Goal, options: ReadOptions) -> GoalTrails:
    names = list(dict.fromkeys(labels_named(goal))) or [CONVERSION]
    whole = _keeping(trails_of(log, options), names)
    goals = tuple(_number(whole, name) for name in names)
    db = whole.db
    # An attribution table's own values belong to its conversions, and to no other goal.
    valued = VALUE in whole.source.carried and (CONVERSION in names or bool(whole.plan.options.value))
    table = db.table("journeys/cut_at_goal", trails=whole.relation, goals=goals, valued=valued)
    rows = {state: row for state, *row in db.rows("journeys/goals", trails=table, goals=goals, valued=valued)}
    totals = tuple(
        GoalTotal(name, conversions, direct, value if valued else None)
        for name, number in zip(names, goals, strict=True)
        for conversions, _, direct, value in [rows.get(number, (0, 0, 0, 0.0))]
    )
    if all(total.conversions == total.direct for total in totals):
        raise TrailchainError(
            f"Every trail that reaches {listing(names)} begins there, so no state can be credited. "
            "Choose another --goal, or make trails longer with --gap or --session."
        )
    account = replace(whole.account, events=sum(row[1] for row in rows.values()))
    return GoalTrails(whole, replace(whole, relation=table, account=account), goals, totals, valued)


def _keeping(read: Trails, goals: Sequence[str]) -> Trails:
    """The trails, cut again if any goal went to the leftovers of a grouping. Goals are often rare or left unmapped."""
    lost, plan = [goal for goal in goals if goal not in read.labels], read.plan
    if not (lost and plan.groupings):
        return read
    for goal, area in zip(lost, plan.areas_of(lost), strict=True):
        if area not in (goal, OTHER):
            raise TrailchainError(
                f"--map puts the goal {goal!r} in the group {area!r}. Use --goal {area!r} to count the whole "
                "group as the goal, or give the goal a group of its own."
            )
    again = read.cut_again(read.source, replace(plan, spared=plan.spared.union(lost)))
    if found := [goal for goal in lost if goal in again.labels]:
        note(f"Kept the goal {listing(found)} out of {OTHER}.")
    return again


def _number(read: Trails, goal: str) -> int:
    if goal in read.labels:
        return read.labels.index(goal)
    states = [label for label in read.labels if label is not None]
    if goal == CONVERSION and read.plan.options.path and not isinstance(read.source, Events):
        raise TrailchainError(
            "This log records no conversions. If columns count them, name those with --conversions, --non-conversions "
            f"and --value. If a state marks them, name it with --goal. The states are {listing(states)}."
        )
    if goal == CONVERSION:
        raise TrailchainError(
            f"This log records no conversions. Name the goal state with --goal. The states are {listing(states)}."
        )
    near = get_close_matches(goal, states[:10_000])
    grouped = " once states are grouped" if read.plan.groupings else ""
    hint = f"Did you mean {listing(near)}?" if near else f"Give --goal one of {listing(states)}."
    raise TrailchainError(f"The goal {goal!r} never occurs in this log{grouped}. {hint}")
