"""Cuts trails into journeys: the steps that led to each conversion, and those that led to none."""

from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Integral

from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.options import Duration, parsed
from trailchain.engine.base.text import listing, plural
from trailchain.engine.base.times import duration_text
from trailchain.engine.logs.relations import CONVERSION, VALUE, Events
from trailchain.engine.trails.trails import Trails


@dataclass(frozen=True)
class Lookback:
    """How far before a conversion a step may be and still be credited: so many `steps`, or `seconds`."""

    steps: int | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, given: int | str | timedelta) -> "Lookback":
        if isinstance(given, Integral) or (isinstance(given, str) and given.removeprefix("-").isdecimal()):
            check_whole("lookback", int(given), 1, 10**9)
            return cls(steps=int(given))
        if not (microseconds := parsed("lookback", Duration, given).microseconds):
            raise TrailchainError("--lookback must be longer than 0.")
        return cls(seconds=microseconds / 1e6)

    def __str__(self) -> str:
        return plural(self.steps, "step") if self.steps else duration_text(self.seconds or 0)


@dataclass(frozen=True)
class GoalTotal:
    """The conversions at this goal. `direct` ones have no earlier step. `trails` reach it before any other."""

    state: str
    conversions: int
    direct: int
    value: float | None
    trails: int


@dataclass(frozen=True)
class Journeys:
    """`trails` has a row for each journey, with `converts` and the `value` of all its copies.

    If the log has no `repeats`, what trails do after their goal is no journey.
    """

    trails: Trails
    goals: tuple[int, ...]
    totals: tuple[GoalTotal, ...]
    value: float | None
    direct_value: float
    doubled: int  # the conversions that directly follow another
    repeats: bool
    uncredited: int  # the conversions after a trail's first, if only that counts

    @classmethod
    def of(cls, whole: Trails, goals: tuple[int, ...], lookback: Lookback | None, first_only: bool) -> "Journeys":
        names, window = [str(whole.labels[goal]) for goal in goals], lookback and lookback.seconds
        if window and not (isinstance(whole.source, Events) and whole.source.timed):
            raise TrailchainError(f"--lookback {lookback} needs a time for each event. Give a number of steps instead.")
        whole = whole.with_times() if window else whole
        db, values = whole.db, {"trails": whole.relation, "goals": goals}
        reached = {goal: counts for goal, *counts in db.rows("journeys/attribution/goals", **values)}
        later = sum(events - trails for events, trails in reached.values())
        repeats = bool(later) and not first_only
        # An attribution table's own values belong to its conversions, and to no other goal.
        valued = VALUE in whole.source.carried and (CONVERSION in names or bool(whole.plan.options.value))
        limits = {"steps": lookback and lookback.steps, "window": window and round(window * 1e6)}
        table = db.table("journeys/attribution/journeys", repeats=repeats, valued=valued, **values, **limits)
        rows = {goal: row for goal, *row in db.rows("journeys/attribution/journey_totals", journeys=table)}
        totals = tuple(
            GoalTotal(name, conversions, direct, value if valued else None, reached.get(goal, (0, 0))[1])
            for name, goal in zip(names, goals, strict=True)
            for conversions, _, value, direct, *_ in [rows.get(goal, (0, 0, 0.0, 0))]
        )
        if all(total.conversions == total.direct for total in totals):
            raise TrailchainError(
                f"No conversion has an earlier step within {lookback}, so no state can be credited."
                if window
                else f"Every trail that reaches {listing(names)} begins there, so no state can be credited. "
                "Choose another --goal, or make trails longer with --gap or --session."
            )
        by_goal = (rows[goal] for goal in sorted(rows, key=str))
        count, events, value, _, direct_value, doubled = map(sum, zip(*by_goal, strict=True))
        trails = replace(whole, relation=table, account=replace(whole.account, trails=count, events=events))
        return cls(trails, goals, totals, value if valued else None, direct_value, doubled, repeats, later * first_only)

    @property
    def conversions(self) -> int:
        return sum(total.conversions for total in self.totals)

    @property
    def direct(self) -> int:
        return sum(total.direct for total in self.totals)
