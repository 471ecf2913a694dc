"""The sweep's charts: each order's figures, where the gain comes from, and what given columns add."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.bars import Labels, Series, bars, text_label
from trailchain.engine.charts.chart import Chart, cut_note, present
from trailchain.engine.charts.specs import BESIDE, BLUE, GREY, MAIN, ORANGE, line, lines
from trailchain.engine.order.verdict import MODEST, Verdict

if TYPE_CHECKING:
    from trailchain.engine.order.given import Given

HELD_OUT, IN_SAMPLE = "Held out (new trails)", "In sample (trails it learned from)"
SHOWN_EFFECTS = 8


def sweep_charts(orders: Table, verdict: Verdict | None, states: int, given: Sequence["Given"]) -> dict[str, Chart]:
    """`orders` has the sweep's rows from order 1 up."""
    judged = verdict if verdict and verdict.folds > 1 else None
    return present(
        given=_given_chart(given),
        gain=_gain_chart(orders, judged),
        causes=_causes_chart(judged) if judged and judged.causes else None,
        given_states=_effects_chart(given),
        accuracy=_accuracy_chart(orders, judged),
        support=_support_chart(orders, states),
    )


def _table(orders: Table, **formats: str) -> Table:
    formats = {"order": "d"} | {name: spec for name, spec in formats.items() if orders.columns[name][0] is not None}
    return Table("", {name: orders.columns[name] for name in formats}, formats)


def _curves(table: Table, headings: Mapping[str, str]) -> list[specs.Spec]:
    """The held-out curve, if there is one, and the in-sample one."""
    return [
        line(heading, table.columns["order"], table.columns[name], look)
        for (name, heading), look in zip(headings.items(), (MAIN, BESIDE), strict=True)
        if name in table.columns
    ]


def _gain_chart(orders: Table, verdict: Verdict | None) -> Chart | None:
    if orders.columns["gain"][0] is None:  # order 1 predicts every step
        return None
    table = _table(orders, held_out_gain="+.2%", gain="+.2%", held_out_bits=".4f", log_likelihood=",.0f")
    headings = {"held_out_gain": HELD_OUT, "gain": IN_SAMPLE}
    flattery = "rises on any log, because a model with more memory can learn its own trails by heart."
    caption = f"The solid line is the fair test. The dotted one {flattery}"
    if not verdict:
        caption = f"Nothing was held out, so this is no evidence of memory: the line {flattery}"
    elif verdict.left_out:
        caption += f" Unlike this chart, the verdict leaves out {' and '.join(one.what for one in verdict.left_out)}."
    elif not verdict.gain and (best := max(table.columns["held_out_gain"])) >= MODEST:
        caption += f" The solid line's rise to {percent(best)} could be luck."
    curves = _curves(table, headings)
    y = specs.gain_axis(*(curve["y"] for curve in curves))
    spec = lines(curves, specs.order_axis(), y, showlegend=True)
    return Chart(_gain_title(table, verdict), caption, table, spec, headings)


def _gain_title(table: Table, verdict: Verdict | None) -> str:
    if len(table) < 2:
        return "Only order 1 was fitted, so memory was not tested"
    if not verdict:
        return f"In sample, order {len(table)} gains {percent(table.columns['gain'][-1])} over order 1"
    if verdict.left_out:
        best = max(table.columns["held_out_gain"])
        return "In the log as it is, history gains " + (f"{percent(best)} at best" if best > 0 else "nothing")
    if verdict.causes and verdict.order < 2:
        return f"History gains {percent(verdict.gain)}, which is not memory"
    if verdict.tested_through < 2:
        return "The log is too small to tell these gains from chance"
    if verdict.order < 2:
        return "Remembering more steps brings no clear gain on new trails"
    if verdict.order_as_read:
        return f"Prediction improves up to {verdict.order_as_read} steps, but only {verdict.order} of them are memory"
    if verdict.limited_by == "max_order":
        return f"Prediction is still improving at {verdict.order} steps"
    ending = "in a log of this size" if verdict.limited_by else "and not clearly beyond"
    return f"Prediction improves up to {verdict.order} steps, {ending}"


def _accuracy_chart(orders: Table, verdict: Verdict | None) -> Chart:
    table = _table(orders, held_out_accuracy=".2%", prefetch_accuracy=".2%")
    headings = {"held_out_accuracy": HELD_OUT, "prefetch_accuracy": IN_SAMPLE}
    curves = _curves(table, headings)
    order = max(verdict.order, 1) if verdict else len(table)
    first, later = (f"{curves[0]['y'][k - 1]:.1%}" for k in (1, order))
    title = f"{'On new trails' if verdict else 'In sample'}, the best guess from the current step is right {first} "
    title += "of the time" + f", and {later} from the last {order} steps" * (later != first)
    return Chart(
        title,
        "How often the likeliest next step is the one that was taken. Ending the trail counts as a step.",
        table,
        lines(curves, specs.order_axis(), specs.share_axis("Next step guessed right"), showlegend=True),
        headings,
    )


def _support_chart(orders: Table, states: int) -> Chart:
    table = _table(orders, contexts=",d", transitions=",d", support_ratio=".3g")
    x, seen = table.columns["order"], table.columns["transitions"]
    possible = [float(states + 1) ** (order + 1) for order in x]
    decades = math.ceil(math.log10(possible[-1]) / 7)
    at_top = f" and {seen[-1]:,} at order {x[-1]}" * (len(x) > 1)
    return Chart(
        f"At order {x[-1]}, about 1 in {_roughly(possible[-1] / seen[-1])} possible transitions occurs",
        f"A transition is a history and the step after it. The log has {seen[0]:,} at order 1{at_top}, and only those "
        "need storing.",
        replace(table, columns={**table.columns, "possible": possible}, formats={**table.formats, "possible": ".3g"}),
        lines(
            [line("Seen", x, seen, MAIN), line("Possible", x, possible, BESIDE)],
            specs.order_axis(),
            specs.axis(
                "Transitions (log scale)", type="log", exponentformat="power", dtick=decades, hoverformat=".4~g"
            ),
        ),
        {"contexts": "Histories", "transitions": "Seen", "support_ratio": "Seen of possible", "possible": "Possible"},
    )


def _roughly(number: float) -> str:
    for size, name in ((1e6, "million"), (1e9, "billion"), (1e12, "trillion")):
        if size <= number < 1000 * size:
            return f"{number / size:,.0f} {name}"
    if number < 1e6:
        return f"{float(f'{number:.2g}'):,g}"
    digits, power = f"{number:.0e}".split("e+")
    return f"{digits} × 10{power.translate(str.maketrans('0123456789', '⁰¹²³⁴⁵⁶⁷⁸⁹'))}".removeprefix("1 × ")


def _causes_chart(verdict: Verdict) -> Chart:
    causes, shown = verdict.causes, "{:.0%}".format
    names = [cause.short.capitalize() for cause in causes]
    table = Table.of("", causes, {"name": "", "share": ".0%", "text": ""})
    shares = Series(
        "Share of the gain",
        [cause.share for cause in causes],
        texts=[shown(cause.share) + " · not memory" * (not cause.is_memory) for cause in causes],
        colour=[BLUE if cause.is_memory else ORANGE for cause in causes],
    )
    return Chart(
        f"{shown(causes[0].share)} of the gain comes from {causes[0].short}",
        f"The {percent(verdict.gain)} that history gains, shared out among its causes"
        f"{', as measured on a sample' * verdict.sampled}.",
        replace(table, columns={**table.columns, "name": names}),
        bars(list(map(text_label, names)), [shares]),
        {"name": "Cause", "share": shares.name, "text": "What was found"},
    )


def _given_chart(given: Sequence["Given"]) -> Chart | None:
    if not (tested := sorted((one for one in given if one.gain_interval), key=lambda one: -one.gain)):
        return None
    labels = Labels([[one.column for one in given]])
    low, high = ([one.gain_interval[end] for one in tested if one.gain_interval] for end in (0, 1))
    colours = [BLUE if one.significant else GREY for one in tested]
    gains = Series("Gain", [one.gain for one in tested], low, high, colour=colours)
    title = "No given column was found to add to history"
    if best := next((one for one in tested if one.significant), None):
        title = f"Knowing {labels.quoted([best.column])} cuts surprise by {percent(best.gain)} beyond history"
    untested = ", ".join(labels.quoted([one.column]) for one in given if not one.gain_interval)
    columns = {"column": [one.column for one in tested], "gain": gains.values, "gain_low": low, "gain_high": high}
    return Chart(
        title,
        f"The share of order {tested[0].order}'s held-out loss that each column saves. Lines are 95% intervals, and "
        f"grey bars could be luck.{f' Not tested: {untested}.' * bool(untested)}",
        Table("", columns, dict.fromkeys(columns, "+.2%") | {"column": ""}),
        bars([labels.path([one.column]) for one in tested], [gains], least=0.02),
    )


def _effects_chart(given: Sequence["Given"]) -> Chart | None:
    found = sorted(((one.column, effect) for one in given for effect in one.states), key=lambda pair: -pair[1].gain)
    if not (shown := found[:SHOWN_EFFECTS]):
        return None
    steps = [[effect.state, effect.next] for _, effect in shown]
    labels, (column, top) = Labels([*steps, [column for column, _ in shown]]), shown[0]
    series = [
        Series("At the first value", [effect.rate for _, effect in shown]),
        Series("At the second", [effect.other_rate for _, effect in shown]),
    ]
    formats = {"state": "", "next": "", "when": "", "rate": ".1%", "against": "", "other_rate": ".1%"}
    table = Table.of("", [effect for _, effect in shown], formats)
    names = [column for column, _ in shown]
    return Chart(
        f"The step {labels.quoted(steps[0])} is taken {percent(top.rate)} or {percent(top.other_rate)} of the time, "
        f"depending on {labels.quoted([column])}",
        "The observed share of a state's steps that go one way, at two values of the column."
        + cut_note(len(shown), len(found), "the states where it gains most"),
        replace(table, columns={"column": names, **table.columns}, formats={"column": "", **formats}),
        bars(
            [
                labels.path(step, after=f"when {column} is {effect.when}, against {effect.against}")
                for step, (column, effect) in zip(steps, shown, strict=True)
            ],
            series,
        ),
        {"when": "First value", "rate": series[0].name, "against": "Second value", "other_rate": series[1].name},
    )
