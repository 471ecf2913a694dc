"""How trails turn out: where they end and, if the reader asked, what converts and who gets through a funnel."""

from dataclasses import dataclass

from trailchain.engine.base.options import Duration
from trailchain.engine.base.text import START
from trailchain.engine.charts.chart import Chart, present
from trailchain.engine.journeys.attribution.attribute import attribute
from trailchain.engine.journeys.attribution.result import Attribution
from trailchain.engine.journeys.funnels.funnel import Funnel, funnel
from trailchain.engine.journeys.funnels.steps import Steps
from trailchain.engine.models.goal.names import Goal, with_goals
from trailchain.engine.report.exits import exits_chart
from trailchain.engine.report.privacy import Privacy
from trailchain.engine.trails.trails import Trails


@dataclass(frozen=True)
class Endings:
    """The results are whole, but `charts` and `shared_attribution` hold no path or state of only one user.

    If only one user converts there is no `shared_attribution`, and no charts of what led there.
    """

    attribution: Attribution | None
    funnel: Funnel | None
    charts: dict[str, Chart]
    shared_attribution: Attribution | None

    @classmethod
    def of(cls, trails: Trails, goal: Goal, steps: Steps | None, within: Duration) -> "Endings":
        with_goal, goals = (trails, ()) if goal is None else with_goals(trails, goal)
        charts: dict[str, Chart] = {}
        progress = attribution = shared = None
        if steps is not None:
            progress = funnel(trails, steps, within=within)
            charts |= {f"funnel_{name}": chart for name, chart in Privacy(trails).funnel(progress).charts.items()}
        if goals:
            attribution = attribute(with_goal, [str(with_goal.labels[state]) for state in goals])
            if (privacy := Privacy(with_goal)).several_reach(goals):
                shared = privacy.attribution(attribution)
                charts |= shared.charts
        return cls(attribution, progress, charts | present(exits=exits_chart(with_goal, goals)), shared)

    @property
    def goals(self) -> list[str]:
        return [total.state for total in self.attribution.goals] if self.attribution else []

    @property
    def steps(self) -> list[str]:
        """The funnel's steps, as --step takes them."""
        return ["|".join(step.states) or START for step in self.funnel.steps] if self.funnel else []
