"""Finds the goal states of a log, and cuts its trails at them."""

from dataclasses import dataclass, replace

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.text import listing
from trailchain.engine.logs.kinds import Log
from trailchain.engine.logs.relations import CONVERSION, VALUE
from trailchain.engine.models.goal.names import Goal, with_goals
from trailchain.engine.trails.trails import Trails, trails_of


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
    whole, goals = with_goals(trails_of(log, options), goal)
    names = [str(whole.labels[number]) for number in goals]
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
