"""What each trail did after each event, and how far along the way to the goal it was by then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, numbered, run_starts, sums_by
from trailchain.engine.models.goal.histories import Histories

ADVANCES, BROWSES, LEAVES = range(3)
AT_GOAL = -1  # the stage of a goal event that its trail may go on from
MOST_STAGES = 12
STRAYS = 0.001
# States are a way to the next stage if this many advances come from them, this often, and hardly any from elsewhere.
WAY_SHARE, WAY_RATE, WAY_RATIO, FEWEST_ADVANCES = 0.5, 0.25, 20, 10


@dataclass(frozen=True)
class Steps:
    """A step follows each event of some `trails`. A journey runs from a trail's start, or a goal, up to the next goal.

    A journey's stage is the number of states on the `way` that it has passed. A step advances if it goes to a further
    one, or to a goal. `weight` is by step: the trails that it stands for.
    """

    trails: Histories
    converts: Bools
    at_goal: Bools
    weight: Floats
    way: Bools  # by state

    @classmethod
    def of(cls, trails: Histories, weight: Floats, goals: Sequence[int], way: Bools, repeats: bool) -> "Steps":
        """Without `repeats`, the trails have been cut at their first goal, and none begins there."""
        at_goal = np.isin(trails.state, goals)
        converts = np.roll(at_goal, -1) & (trails.left > 1)
        if not repeats:
            kept = ~at_goal
            trails = Histories(trails.state[kept], np.bincount(trails.trail[kept]))
            converts, at_goal = converts[kept], at_goal[kept]
        steps = cls(trails, converts, at_goal, weight[trails.trail], way)
        for _ in range(MOST_STAGES):
            if not len(more := steps._other_ways()):
                break
            steps = replace(steps, way=steps.way | np.isin(np.arange(len(way)), more))
        return steps

    @cached_property
    def journeys(self) -> Histories:
        starts = np.flatnonzero(self.at_goal | (self.trails.length == 1))
        if len(starts) == len(self.trails.events):
            return self.trails
        return Histories(self.trails.state, np.diff(starts, append=len(self.at_goal)))

    @cached_property
    def _arrives(self) -> Bools:
        return np.asarray(self.way[self.trails.state] & (self.journeys.repeats == 1))

    @cached_property
    def stage(self) -> Ints:
        passed = self.journeys.running(self._arrives.astype(np.float64)).astype(np.int64)
        return np.where(self.at_goal, AT_GOAL, np.minimum(passed, MOST_STAGES))

    @cached_property
    def time_in_stage(self) -> Ints:
        starts = run_starts(self.journeys.trail, self.stage) | self._arrives
        return np.asarray(np.arange(1, len(starts) + 1) - np.flatnonzero(starts)[numbered(starts)])

    @cached_property
    def outcome(self) -> Ints:
        onward = np.where(self.converts | np.roll(self._arrives, -1), ADVANCES, BROWSES)
        return np.where(self.trails.left == 1, np.where(self.converts, ADVANCES, LEAVES), onward)

    @cached_property
    def worth(self) -> Floats:
        """[2, step]: the mean number of conversions that follow an advance in the step's stage, and browsing there."""
        stage, later = self.stage - AT_GOAL, self.trails.remaining(self.converts.astype(np.float64))
        weights = (self.weight * (self.outcome == outcome) for outcome in (ADVANCES, BROWSES))
        return np.array([(sums_by(stage, own * later) / np.maximum(sums_by(stage, own), 1))[stage] for own in weights])

    @cached_property
    def at_risk(self) -> Bools:
        """The steps of stages that some trails leave in. Through any other, a state can only make the way longer."""
        stage = self.stage - AT_GOAL
        left, advanced = (sums_by(stage, self.weight * (self.outcome == outcome)) for outcome in (LEAVES, ADVANCES))
        return np.asarray((left > STRAYS * advanced)[stage])

    def _other_ways(self) -> Ints:
        """States that between them are the only way on from some stage, such as two kinds of checkout."""
        for stage in range(int(self.stage.max()), -1, -1):
            here = self.stage == stage
            state, weight = self.trails.state[here], self.weight[here]
            visits = sums_by(state, weight, len(self.way))
            advances = sums_by(state, weight * (self.outcome[here] == ADVANCES), len(self.way))
            ways = ~self.way & (advances >= FEWEST_ADVANCES) & (advances >= WAY_RATE * visits)
            by_them, by_others = advances[ways].sum(), advances[~ways].sum() + 1
            if by_them >= WAY_SHARE * (by_them + by_others) and (
                by_them * visits[~ways].sum() >= WAY_RATIO * by_others * visits[ways].sum()
            ):
                return np.flatnonzero(ways)
        return np.arange(0)
