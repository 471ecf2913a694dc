"""Finds the goal states of a log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import State, labels_named
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing
from trailchain.engine.logs.relations import CONVERSION, Events
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import Trails

Goal = State | Iterable[State] | None


def with_goals(read: Trails, goal: Goal) -> tuple[Trails, tuple[int, ...]]:
    """Trails in which each goal is a state, and the goals' numbers. An attribution table needs no goal."""
    names = list(dict.fromkeys(labels_named(goal))) or [CONVERSION]
    read = _keeping(read, names)
    return read, tuple(_number(read, name) for name in names)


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
