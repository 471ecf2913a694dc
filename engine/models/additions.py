"""What a model may hold beside its chain. Both parts read whole trails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trailchain.engine.base.options import ReadOptions
from trailchain.engine.logs.kinds import Log
from trailchain.engine.logs.relations import TIME
from trailchain.engine.models.adaptive.adaptation import Adaptation
from trailchain.engine.models.goal.chance import GoalChance
from trailchain.engine.order.given_bins import carried_for, carried_name
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.trails import Trails, trails_of


@dataclass(frozen=True)
class Additions:
    """The adjustment of `fit --method adaptive`, and the chance of `fit --goal`. False if there is neither."""

    adaptation: Adaptation | None = None
    chance: GoalChance | None = None

    def __bool__(self) -> bool:
        return bool(self.adaptation or self.chance)

    @property
    def given(self) -> tuple[str, ...]:
        return self.adaptation.given if self.adaptation else ()


def trails_with(given: Sequence[str], log: Log, options: ReadOptions, earlier: Plan | None = None) -> Trails:
    """The log's trails, which carry the `given` columns under just those names."""
    wanted = carried_for(given)
    if not isinstance(log, Trails):
        options = replace(options, carry=tuple(name for name in wanted if name != "time"), set_by={"carry": "given"})
    trails = trails_of(log, options, earlier, times="time" in wanted)
    if earlier and earlier.spared - trails.plan.spared:  # a goal that grouping would swallow
        trails = trails.cut_again(trails.source, replace(trails.plan, spared=earlier.spared))
    names = {key: column for column in given if (key := carried_name(trails, column)) != TIME}
    return replace(trails, source=replace(trails.source, carried={**trails.source.carried, **names}))
