"""Finds the goal states of a log, and cuts its trails at them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.counts.building import trails, trails_from
from trailchain.engine.logs.relations import CONVERSION
from trailchain.engine.trails.account import Preparation
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import Trails

Goal = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class GoalTotal:
    """Trails that reach this goal before any other. `direct` ones begin at it."""

    state: str
    conversions: int
    direct: int
    value: float | None


@dataclass(frozen=True)
class GoalTrails:
    """`cut` ends each trail at its first goal. If `valued`, its relation has `value`, for all of a row's copies."""

    whole: Trails
    cut: Trails
    goals: tuple[int, ...]
    totals: tuple[GoalTotal, ...]
    valued: bool


def cut_at_goals(log: Any, goal: Goal, options: dict[str, Any]) -> GoalTrails:
    named = [goal] if isinstance(goal, str | int) else goal or [CONVERSION]
    names = list(dict.fromkeys(map(str, named)))
    whole = _keeping(trails(log, **options), names)
    goals = tuple(_number(whole, name) for name in names)
    db = whole.db
    # An attribution table's own values belong to its conversions, and to no other goal.
    valued = "event_values" in db.columns(whole.relation) and (CONVERSION in names or bool(whole.options.value))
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
    """Goals are often rare or left out of a map. If they went to the leftovers, the log is cut again to keep them."""
    lost = [goal for goal in goals if goal not in read.labels]
    groupings = read.preparation.groupings
    if not (lost and groupings) or read.source is None:
        return read
    kept = []
    for grouping in groupings:
        for goal, group in zip(lost, Preparation({}, (grouping,)).states_of(lost), strict=True):
            if "keep" not in grouping and group not in (goal, OTHER):
                raise TrailchainError(
                    f"--map puts the goal {goal!r} in the group {group!r}. Use --goal {group!r} to count the whole "
                    "group as the goal, or give the goal a group of its own."
                )
        if "keep" in grouping:
            kept.append({"keep": sorted({*grouping["keep"], *lost})})
        elif "table" in grouping:
            kept.append({"table": grouping["table"] | {goal: goal for goal in lost}})
        else:  # a label that names a group stays as it is, even if the group's rule can never match
            kept.append({"rules": [*grouping["rules"], *([r"\b\B", goal] for goal in lost)]})
    again = trails_from(read.db, read.source, read.options, replace(read.preparation, groupings=tuple(kept)))
    if found := [goal for goal in lost if goal in again.labels]:
        note(f"Kept the goal {listing(found)} out of {OTHER}.")
    return again


def _number(read: Trails, goal: str) -> int:
    if goal in read.labels:
        return read.labels.index(goal)
    states = [label for label in read.labels if label is not None]
    if goal == CONVERSION:
        raise TrailchainError(
            f"This log records no conversions. Name the goal state with --goal. The states are {listing(states)}."
        )
    near = get_close_matches(goal, states[:10_000])
    grouped = " once states are grouped" if read.preparation.groupings else ""
    hint = f"Did you mean {listing(near)}?" if near else f"Give --goal one of {listing(states)}."
    raise TrailchainError(f"The goal {goal!r} never occurs in this log{grouped}. {hint}")
