"""The verdict in plain words, and the charts of the sweep that it rests on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.specs import BESIDE, MAIN, line, lines
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.order.verdict import SIZES, Verdict

HELD_OUT, IN_SAMPLE = "Held out (new trails)", "In sample (trails it learned from)"
SHORT_CAUSES = {
    "weights": "the table's weights",
    "heavy_users": "a few heavy users",
    "filter": "a filter",
    "assets": "images and other assets",
    "doubled_events": "events that fire twice",
    "tied_times": "events with tied times",
    "change_over_time": "a change over time",
    "kinds_of_user": "users who differ",
    "going_back": "going back to earlier states",
    "sequence": "the sequence of the last steps",
}


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    detail: str


@dataclass(frozen=True)
class PlainVerdict:
    headline: str
    meaning: str
    tiles: Sequence[Tile]


def verdict_of(sweep: Sweep) -> Verdict:
    assert sweep.verdict is not None  # the report always holds users out
    return sweep.verdict


def answer(sweep: Sweep) -> PlainVerdict:
    verdict = verdict_of(sweep)
    if verdict.order > 1:
        return _memory_found(sweep, verdict)
    return _no_memory_found(sweep, verdict) if not verdict.causes else _gain_explained(verdict)


def _gain_explained(verdict: Verdict) -> PlainVerdict:
    cause = verdict.causes[0]
    return PlainVerdict(
        f"History seems to matter, but only because of {SHORT_CAUSES[cause.cause]}",
        f"{cause.text} No memory is found once that is allowed for.",
        [
            Tile("Memory", "None found", "beyond what the causes below explain."),
            Tile("Gain from history", percent(verdict.gain), "less surprise at the next step, in the log as it is."),
            _cause_tile(verdict),
        ],
    )


def _cause_tile(verdict: Verdict) -> Tile:
    cause = verdict.causes[0]
    return Tile("Main cause", f"{cause.share:.0%}", f"of the gain comes from {SHORT_CAUSES[cause.cause]}.")


def _memory_found(sweep: Sweep, verdict: Verdict) -> PlainVerdict:
    at_least = "at least " if verdict.is_lower_bound else ""
    digits = max(1, -1 - math.floor(math.log10(verdict.gain)))
    gain, low, high = (f"{share:.{digits}%}" for share in (verdict.gain, *verdict.gain_interval))
    first, best = (sweep.orders[order].held_out_accuracy or 0 for order in (1, verdict.order))
    memory = "The current step counts as one."
    if verdict.practical_order < verdict.order:
        memory += f" The last {verdict.practical_order} already give nine tenths of the gain."
    return PlainVerdict(
        f"What these users do next depends on {at_least}their last {verdict.order} steps"
        + ", but only just" * (verdict.size == "negligible"),
        "They are not Markovian: where they are now is not the whole story, and how they got there helps to predict "
        f"where they go. As memory, that is {SIZES[verdict.size or 'negligible']}.",
        [
            Tile("Memory", f"{verdict.order}{'+' if at_least else ''} steps", memory),
            Tile(
                "Gain from history",
                gain,
                f"less surprise at the next step. With 95% confidence, between {low} and {high}.",
            ),
            Tile("Next step guessed right", f"{best:.1%}", f"with memory, against {first:.1%} without it."),
            *([_cause_tile(verdict)] if verdict.causes else []),
        ],
    )


def _no_memory_found(sweep: Sweep, verdict: Verdict) -> PlainVerdict:
    if verdict.tested_through < 2:
        headline = "This log cannot tell whether these users remember"
        meaning = "Too few histories repeat in it. Use a longer log, or group the states with --map or --top-states."
        return PlainVerdict(headline, meaning, [])
    if not verdict.markovian:
        headline = f"No sign of memory, as far as {verdict.tested_through} steps back"
        meaning = "Earlier steps did not help to predict the next one. The log is too small to test longer histories."
    elif verdict.order:
        headline = "What these users do next depends only on where they are now"
        meaning = "They are Markovian: knowing how they got there does not help to predict where they go."
    else:
        headline = "What these users do next shows no sign of depending on where they have been"
        meaning = "They are Markovian. Even the current step was not found to help, though it may help a little."
    accuracy = sweep.orders[max(verdict.order, 1)].held_out_accuracy or 0
    return PlainVerdict(
        headline,
        meaning,
        [
            Tile("Memory", "None found", "Earlier steps add nothing that chance could not explain."),
            Tile("Tested as far as", f"{verdict.tested_through} steps", "The current step counts as one."),
            Tile("Next step guessed right", f"{accuracy:.1%}", "on trails that the model did not learn from."),
        ],
    )


def column(sweep: Sweep, name: str) -> list[Any]:
    """One figure of the sweep, from order 1 up."""
    return [getattr(row, name) for row in sweep.orders[1:]]


def _table(sweep: Sweep, **formats: str) -> Table:
    formats = {"order": "d"} | formats
    return Table("", {name: column(sweep, name) for name in formats}, formats)


def _both_ways(sweep: Sweep, held_out: str, in_sample: str) -> list[specs.Spec]:
    orders = column(sweep, "order")
    return [
        line(HELD_OUT, orders, column(sweep, held_out), MAIN),
        line(IN_SAMPLE, orders, column(sweep, in_sample), BESIDE),
    ]


def gain_chart(sweep: Sweep) -> Chart:
    verdict = verdict_of(sweep)
    title = "Remembering more steps brings no clear gain on new trails"
    if verdict.tested_through < 2:
        title = "The log is too small to tell these gains from chance"
    elif verdict.causes and verdict.order < 2:
        title = f"History gains {percent(verdict.gain)}, which is not memory"
    elif verdict.order > 1:
        title = f"Prediction improves up to {verdict.order} steps, and no further"
        if verdict.limited_by == "max_order":
            title = f"Prediction is still improving at {verdict.order} steps"
        elif verdict.limited_by:
            title = f"Prediction improves up to {verdict.order} steps, in a log of this size"
    y = specs.gain_axis(column(sweep, "gain"), column(sweep, "held_out_gain"))
    return Chart(
        title,
        "The solid line is the fair test. The dotted one rises on any log, because a model with more memory can "
        "learn its own trails by heart.",
        _table(sweep, held_out_gain="+.2%", gain="+.2%", held_out_bits=".4f", log_likelihood=",.0f"),
        lines(_both_ways(sweep, "held_out_gain", "gain"), specs.order_axis(), y),
    )


def accuracy_chart(sweep: Sweep) -> Chart:
    verdict = verdict_of(sweep)
    first, best = (f"{sweep.orders[order].held_out_accuracy:.1%}" for order in (1, max(verdict.order, 1)))
    title = f"The best guess is right {first} of the time"
    if best != first:
        title += f" without memory, and {best} with it"
    return Chart(
        title,
        "How often the likeliest next step is the one that was taken. Ending the trail counts as a step.",
        _table(sweep, held_out_accuracy=".2%", prefetch_accuracy=".2%"),
        lines(
            _both_ways(sweep, "held_out_accuracy", "prefetch_accuracy"),
            specs.order_axis(),
            specs.share_axis("Next step guessed right"),
        ),
    )


def support_chart(sweep: Sweep) -> Chart:
    top, orders, states = sweep.orders[-1], column(sweep, "order"), sweep.input.states + 1
    possible = [float(states) ** (order + 1) for order in orders]
    decades = math.ceil(math.log10(possible[-1]) / 7)
    return Chart(
        f"At order {top.order}, about 1 in {_roughly(1 / top.support_ratio)} possible transitions occurs",
        f"A transition is a history and the step after it. The log has {sweep.orders[1].transitions:,} at order 1 and "
        f"{top.transitions:,} at order {top.order}, and only those need storing.",
        _table(sweep, contexts=",d", transitions=",d", support_ratio=".3g"),
        lines(
            [line("Seen", orders, column(sweep, "transitions"), MAIN), line("Possible", orders, possible, BESIDE)],
            specs.order_axis(),
            specs.axis(
                "Transitions (log scale)", type="log", exponentformat="power", dtick=decades, hoverformat=".4~g"
            ),
        ),
    )


def _roughly(number: float) -> str:
    for size, name in ((1e6, "million"), (1e9, "billion"), (1e12, "trillion")):
        if size <= number < 1000 * size:
            return f"{number / size:,.0f} {name}"
    if number < 1e6:
        return f"{float(f'{number:.2g}'):,g}"
    digits, power = f"{number:.0e}".split("e+")
    return f"{digits} × 10{power.translate(str.maketrans('0123456789', '⁰¹²³⁴⁵⁶⁷⁸⁹'))}".removeprefix("1 × ")
