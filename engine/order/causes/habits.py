"""`heavy_users`: whether the heaviest users go their own way, as bots do, or are ordinary users with more to do."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints, group, run_starts, sort_order, sums_by
from trailchain.engine.order.causes.steps import Steps, Suspect
from trailchain.engine.trails.heavy_users import HeavyUsers
from trailchain.engine.trails.sample import TrailSample

STRENGTH = 5  # of the other users' chain, in steps
OWN_WAY_BITS = 0.05
ROBOT_BITS, ROBOT_CHANCE = 0.5, 0.5  # what a robot's own past saves, and the mean chance that it gives its next step
SOME_ROBOTS = 0.1


def suspect_of(heavy: HeavyUsers) -> Suspect:
    remedy = f"--max-events {heavy.limit} leaves {'them' if heavy.users > 1 else 'it'} out"
    return Suspect("heavy_users", str(heavy), remedy)


@dataclass(frozen=True)
class Habits:
    """The bits a step that heavy users' earlier steps save over the others' chain: each one's, and all together.

    One who saves very much is a robot. `smallest_robot` counts its events, and is 0 if there is none.
    """

    own: float
    shared: float
    robots_share: float  # of the heavy users' steps
    smallest_robot: int

    @classmethod
    def of(cls, ordinary: TrailSample, heavy: TrailSample) -> "Habits":
        steps = Steps(ordinary.joined(heavy))
        is_theirs = np.arange(len(steps)) >= len(ordinary.state)
        theirs = np.flatnonzero(is_theirs & (steps.current > 0) & (steps.next > 0))  # their trails are long by choice
        if not len(theirs):
            return cls(0, 0, 0, 0)
        current, link, unit = steps.current[theirs], steps.links.of_row[theirs], steps.unit[theirs]
        others = steps.weight * (~is_theirs & (steps.next > 0))
        c, n = (np.bincount(index, others) for index in (steps.links.of_row, steps.current))
        expected = (c[link] + 1 / steps.width) / (n[current] + 1)
        chances = [
            (_earlier(owner, link) + STRENGTH * expected) / (_earlier(owner, current) + STRENGTH)
            for owner in (unit, np.zeros_like(unit))
        ]
        own, shared = np.log2(np.array(chances) / expected)
        moves = np.bincount(unit)
        robots = (sums_by(unit, own) > ROBOT_BITS * moves) & (sums_by(unit, chances[0]) > ROBOT_CHANCE * moves)
        events = np.bincount(steps.unit[is_theirs & (steps.next > 0)])[: len(robots)]
        return cls(own.mean(), shared.mean(), robots[unit].mean(), int(events[robots].min()) if robots.any() else 0)

    def are_a_fault(self, heavy: HeavyUsers) -> bool:
        """Regulars are no fault, unless they act as robots."""
        return max(self.own, self.shared) > OWN_WAY_BITS and (
            not heavy.are_regulars or self.robots_share >= SOME_ROBOTS
        )


def _earlier(*columns: Ints) -> Ints:
    """How many rows before each are equal to it."""
    alike = group(*columns).of_row
    order, place, earlier = sort_order([alike]), np.arange(len(alike)), np.empty_like(alike)
    earlier[order] = place - np.maximum.accumulate(place * run_starts(alike[order]))
    return earlier
