"""A funnel's charts: its steps, its groups, what those who stop did next, and the histories that matter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import START, percent, plural
from trailchain.engine.base.times import seconds_text
from trailchain.engine.charts.bars import COLOURS, Label, Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note, present
from trailchain.engine.charts.specs import BLUE, GREY, ORANGE
from trailchain.engine.journeys.funnels.histories import History
from trailchain.engine.journeys.funnels.reach import FunnelGroup, FunnelStep, GroupReach, Reach

SHOWN_GROUPS, SHOWN_NEXT, SHOWN_HISTORIES = 20, 3, 10
INTERVAL = {"rate_low": "95% interval from", "rate_high": "to"}
RATES = dict.fromkeys(("rate", *INTERVAL), ".2%")

Differs = Callable[[GroupReach], bool]


def funnel_charts(steps: Sequence[FunnelStep], groups: Sequence[FunnelGroup], differs: Differs) -> dict[str, Chart]:
    """`groups` start with the baseline, and those that most deserve a place follow."""
    paths = [[step.state, *(one.state for one in step.next)] for step in steps]
    labels = Labels([*paths, *(one.history for step in steps for one in step.histories)])
    return present(
        groups=_groups_chart(groups, differs, labels),
        steps=_steps_chart(steps, labels),
        next=_next_chart(steps, labels),
        histories=_histories_chart(steps, labels),
    )


def _rates(name: str, reaches: Sequence[Reach], texts: Sequence[str]) -> Series:
    low, high = [one.rate_low for one in reaches], [one.rate_high for one in reaches]
    return Series(name, [one.rate for one in reaches], low, high, texts)


def _steps_chart(steps: Sequence[FunnelStep], labels: Labels) -> Chart:
    first, last = steps[0], steps[-1]
    title = "No trail enters the funnel with time to finish"
    if first.in_time:
        title = f"{percent(last.rate or 0)} of {plural(first.in_time, 'trail')} get to {labels.quoted([last.state])}"
        if steps[2:] and (worst := max(steps, key=lambda step: step.stopped)).stopped:
            title += f"; the most, {worst.stopped:,}, stop at {labels.quoted([worst.state])}"
    caption = "The observed share of the first step's trails that reach each step. Lines are 95% intervals."
    if first.in_time < first.reached:
        caption += f" It leaves out {plural(first.reached - first.in_time, 'trail')} that had too little time."
    rows = [labels.path([first.state], "1.")]
    for number, (before, step) in enumerate(pairwise(steps), 2):
        time = f", median {seconds_text(step.median_seconds)}" if step.median_seconds else ""
        onward = f"({percent(step.step_rate or 0)} of step {number - 1}{time})" * bool(before.in_time)
        rows.append(labels.path([step.state], f"{number}.", onward))
    rates = _rates("Reach it", steps, [f"{percent(step.rate or 0)} · {step.in_time:,}" for step in steps])
    rates = replace(rates, low=[None, *(rates.low or ())[1:]])  # the first step is certain
    formats = {"state": "", "in_time": ",d", **RATES, "step_rate": ".1%", "stopped": ",d", "median_seconds": ",.0f"}
    table = Table("", {name: [getattr(step, name) for step in steps] for name in formats}, formats, START)
    headings = {"state": "Step", "in_time": "Trails", "rate": rates.name, "step_rate": "Of the step before"}
    return Chart(title, caption, table, bars(rows, [rates]), headings | INTERVAL | {"stopped": "Stop there"})


def _groups_chart(groups: Sequence[FunnelGroup], differs: Differs, labels: Labels) -> Chart | None:
    """Every step of a few groups, or one step of many. A group of one user would give that user's id away."""
    named = [group for group in groups if group.users != 1 and group.steps[0].in_time]
    if len(named) < 2 or named[0] is not groups[0]:
        return None
    shown, baseline = named[:SHOWN_GROUPS], groups[0]
    names, later = Labels([[group.group for group in named]]), range(1, len(baseline.steps))
    found = [(group, number) for group in shown for number in later if differs(group.steps[number])]
    title, number = f"No group here was found to differ from {names.quoted([baseline.group])}", later[-1]
    if found:
        group, number = min(found, key=lambda pair: (pair[1] != later[-1], pair[0].steps[pair[1]].p_value))
        title = (
            f"{percent(group.steps[number].rate or 0)} of {names.quoted([group.group])} get to "
            f"{labels.quoted([baseline.steps[number].state])}, against {percent(baseline.steps[number].rate or 0)} "
            f"of {names.quoted([baseline.group])}"
        )

    def rates(name: str, reaches: Sequence[GroupReach]) -> Series:
        return _rates(name, reaches, [percent(one.rate or 0) + " *" * differs(one) for one in reaches])

    if len(shown) <= len(COLOURS):
        rows = [labels.path([baseline.steps[place].state], f"{place + 1}.") for place in later]
        spec, reached = bars(rows, [rates(names.names.short(g.group), g.steps[1:]) for g in shown]), "each step"
    else:
        ranked = sorted(shown, key=lambda group: -(group.steps[number].rate or 0))
        rows = [names.path([group.group], after=f"({plural(group.steps[0].in_time, 'trail')})") for group in ranked]
        reaches = [group.steps[number] for group in ranked]
        colours = [GREY if not differs(one) else BLUE if (one.difference or 0) > 0 else ORANGE for one in reaches]
        spec = bars(rows, [replace(rates("Reach it", reaches), colour=colours)])
        reached = labels.quoted([baseline.steps[number].state])
    formats = {"state": "", "in_time": ",d", **RATES, "difference": "+.2%"}
    each = [(group, step) for group in named for step in group.steps[1:]]
    columns = {"group": [one.group for one, _ in each], "entered": [one.steps[0].in_time for one, _ in each]}
    columns |= {name: [getattr(step, name) for _, step in each] for name in formats}
    return Chart(
        title,
        f"The observed share of each group's trails that reach {reached}. Lines are 95% intervals, and a * marks a "
        f"difference from {names.quoted([baseline.group])} that is unlikely to be luck."
        + cut_note(len(shown), len(groups), "those that differ, then the largest, and none that is empty or one user"),
        Table("", columns, {"group": "", "entered": ",d", **formats}),
        spec,
        {"state": "Step", "in_time": "Reached", "rate": "Share"} | INTERVAL,
    )


def _next_chart(steps: Sequence[FunnelStep], labels: Labels) -> Chart | None:
    shown = [(step, one) for step in steps for one in step.next[:SHOWN_NEXT] if one.n > 1]
    if not shown:
        return None
    step, top = max(shown, key=lambda pair: (pair[0].stopped, pair[1].share))
    shares = Series(
        "Of those who stop there",
        [one.share for _, one in shown],
        colour=[ORANGE if one.state is None else BLUE for _, one in shown],
    )
    columns = {"stop_at": [step.name for step, _ in shown], "next": [one.state for _, one in shown]}
    return Chart(
        f"Of the {plural(step.stopped, 'trail')} that stop at {labels.quoted([step.state])}, {percent(top.share)} "
        f"then {labels.going(top.state)}",
        "The commonest next steps of the trails that get no further than a step, as observed shares of those trails"
        f"{', in a sample' * any(step.examined < 1 for step, _ in shown)}."
        + " Orange ones end the trail."
        * any(one.state is None for _, one in shown),
        Table("", columns | {"share": shares.values}, {"stop_at": "", "next": "", "share": ".1%"}),
        bars([labels.path([step.state, one.state], f"{steps.index(step) + 1}.") for step, one in shown], [shares]),
        {"share": shares.name},
    )


def _histories_chart(steps: Sequence[FunnelStep], labels: Labels) -> Chart | None:
    found = sorted(((step, one) for step in steps for one in step.histories), key=lambda pair: pair[1].q_value)
    if not (shown := found[:SHOWN_HISTORIES]):
        return None

    def label(step: FunnelStep, one: History) -> Label:
        if one.earlier:
            return labels.path([*one.history, step.state], after="(with any steps between)")
        return labels.path(one.history)

    step, top = shown[0]
    series = [
        Series("After this history", [one.rate for _, one in shown]),
        Series("After all others", [one.baseline for _, one in shown], colour=GREY),
    ]
    formats = {"trails": ",d", "rate": ".1%", "baseline": ".1%", "difference_low": "+.1%", "difference_high": "+.1%"}
    columns = {name: [getattr(one, name) for _, one in shown] for name in formats}
    where = f" and later {labels.quoted([step.state])}" * top.earlier
    return Chart(
        f"After {labels.quoted(top.history)}{where}, {percent(top.rate)} go on, against {percent(top.baseline)} of "
        "the others there",
        "The observed share that get to the funnel's next step, by the way they came. A history need not be the cause."
        + cut_note(len(shown), len(found), "the clearest"),
        Table("", {"history": [one.text(step.name) for step, one in shown], **columns}, {"history": "", **formats}),
        bars([label(*pair) for pair in shown], series),
        {"rate": series[0].name, "baseline": series[1].name, "difference_low": "Difference: 95% interval from"}
        | {"difference_high": "to"},
    )
