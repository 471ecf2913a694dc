"""Where people drop out: the states at which trails end or, with a goal, end without it."""

from collections.abc import Sequence

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.bars import Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.report.shared_paths import walkers
from trailchain.engine.trails.trails import Trails

SHOWN_STATES = 8
REMAINDER = "(where one user alone ends)"
FORMATS = {"state": "", "trails": ",d", "share": ".1%", "exit_rate": ".1%"}


def exits_chart(trails: Trails, goals: Sequence[int]) -> Chart | None:
    trails = trails.borrowed()
    found = trails.db.arrays("report/exits", walkers=walkers(trails, goals), goals=goals)
    states, ended = [trails.labels[state] for state in found["last_state"]], found["ended"]
    named = [state for state in states if state is not None]
    if not (shown := named[:SHOWN_STATES]):
        return None
    total, labels = int(ended.sum()), Labels([shown])
    shares, rates = ended / total, ended / found["visited"]
    which = " that do not convert" * bool(goals)
    series = [
        Series(f"Share of the trails{which}", shares[: len(shown)].tolist()),
        Series("Share of the state's visits", rates[: len(shown)].tolist()),
    ]
    return Chart(
        f"Of the {plural(total, 'trail')}{which}, {percent(shares[0])} end at {labels.quoted(shown[:1])}",
        f"The last state of the trails{which}, and how many of all the visits to it are such an ending. A busy state "
        "ends many trails even if it loses few of its visitors. Trails that the log cuts off count as ending there."
        + cut_note(len(shown), len(named), "the commonest"),
        Table("", dict(zip(FORMATS, (states, ended, shares, rates), strict=True)), FORMATS, REMAINDER),
        bars([labels.path([state]) for state in shown], series),
        {"state": "Last state", "share": series[0].name, "exit_rate": series[1].name},
    )
