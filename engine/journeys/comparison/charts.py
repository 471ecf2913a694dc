"""The charts of a comparison: the transitions that differ, by how much, and the groups' sizes."""

from collections.abc import Sequence

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.bars import Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.charts.specs import BLUE, GREY, ORANGE
from trailchain.engine.journeys.comparison.cohorts import Cohort

SHOWN_CHANGES, SHOWN_GROUPS = 10, 20


def comparison_charts(changes: Table, groups: Sequence[Cohort], tested: int) -> dict[str, Chart]:
    """`changes` has the transitions that differ, clearest first."""
    names = Labels([[group.name for group in groups]])
    if not len(changes):
        title = f"No difference was found in the {plural(tested, 'transition')} tested"
        return {
            "groups": _groups_chart(groups, names, title, " A small difference could still hide in this much data.")
        }
    return _changes_charts(changes, groups, names) | {"groups": _groups_chart(groups, names)}


def _changes_charts(changes: Table, groups: Sequence[Cohort], names: Labels) -> dict[str, Chart]:
    shown = {name: column[:SHOWN_CHANGES] for name, column in changes.columns.items()}
    steps = [[*history, following] for history, following in zip(shown["history"], shown["next"], strict=True)]
    labels, many = Labels(steps), len(groups) > 2
    rows = [
        labels.path(step, after=f"· {names.names.short(group)}" * many)
        for step, group in zip(steps, shown["group"], strict=True)
    ]
    sides = ["The group", "All other groups"] if many else [names.names.short(groups[i].name) for i in (1, 0)]
    others = "the others" if many else names.quoted([groups[0].name])
    cut = cut_note(len(rows), len(changes), "the clearest differences")
    headings = {"share": f"Share: {sides[0]}", "baseline": f"Share: {sides[1]}"}
    headings |= {"difference_low": "95% interval from", "difference_high": "to"}
    shares = Chart(
        f"After {labels.quoted(shown['history'][0])}, {percent(shown['share'][0])} of steps "
        f"{labels.going(steps[0][-1])} in {names.quoted(shown['group'][:1])}, "
        f"against {percent(shown['baseline'][0])} in {others}",
        f"Each row is a history and the step after it. Bars are that step's observed share after the history.{cut}",
        changes,
        bars(rows, [Series(sides[0], shown["share"]), Series(sides[1], shown["baseline"], colour=GREY)]),
        headings,
    )
    sizes = shown["difference"]
    largest = max(range(len(rows)), key=lambda row: abs(sizes[row]))
    colours = [BLUE if size > 0 else ORANGE for size in sizes]
    gaps = Series("Difference", sizes, shown["difference_low"], shown["difference_high"], colour=colours)
    differences = Chart(
        f"The largest of these differences is {_points(sizes[largest])}, at {labels.quoted(steps[largest])}",
        f"The share in {'the group' if many else names.quoted([groups[1].name])} less that in {others}, in percentage "
        f"points. Lines are 95% intervals.{cut}",
        changes,
        bars(rows, [gaps], _points),
        headings,
    )
    return {"transitions": shares, "differences": differences}


def _points(difference: float) -> str:
    return f"{100 * difference:+.{1 if abs(difference) >= 0.001 else 3}f} points"


def _groups_chart(groups: Sequence[Cohort], names: Labels, title: str = "", remark: str = "") -> Chart:
    shown, total = sorted(groups, key=lambda group: -group.trails)[:SHOWN_GROUPS], sum(g.trails for g in groups)
    return Chart(
        title or f"{names.quoted([shown[0].name])} has {percent(shown[0].trails / total)} of the trails compared",
        f"The trails of each group.{remark}" + cut_note(len(shown), len(groups), "the largest"),
        Table.of("", groups, {"name": "", "trails": ",d", "users": ",d"}),
        bars(
            [names.path([group.name]) for group in shown],
            [Series("Trails", [group.trails for group in shown])],
            "{:,.0f}".format,
        ),
        {"name": "Group"},
    )
