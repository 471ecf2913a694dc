"""The charts of a fitted model. They come from its details, so a saved model draws the same."""

from collections.abc import Mapping, Sequence
from typing import Any

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts import specs
from trailchain.engine.charts.bars import Labels, Series, bars, text_label
from trailchain.engine.charts.chart import Chart, cut_note, present
from trailchain.engine.charts.specs import BLUE, CHOSEN, GREY, MAIN, line, lines
from trailchain.engine.models.budget_chart import budget_chart

SHOWN_ROWS = 12
NO_CURVE = (
    " This fit tried one size, so it has no curve. A fit by the method budget has one, and so has a tree that is "
    "left to choose its own size."
)

Records = Sequence[Mapping[str, Any]]


def model_charts(details: Mapping[str, Any], contexts: Sequence[int]) -> dict[str, Chart]:
    """`contexts` counts those of each length from 0."""
    curves = present(
        budget=budget_chart(details) if details.get("curve") else None,
        thresholds=_thresholds_chart(details.get("thresholds", ()), details.get("min_gain")),
    )
    return curves | present(
        loss=_loss_chart(details, "" if curves else NO_CURVE),
        clones=_clones_chart(details.get("clones", ()), details.get("all_listed", True)),
        classes=_classes_chart(details.get("classes", ())),
        contexts=_contexts_chart(contexts),
    )


def _thresholds_chart(trials: Records, chosen: float | None) -> Chart | None:
    if not (own := next((trial for trial in trials if trial["min_gain"] == chosen), None)):
        return None
    formats = {"min_gain": "g", "contexts": ",d", "held_out_bits": ".4f"}
    columns = {name: [trial[name] for trial in trials] for name in formats}
    largest = max(trials, key=lambda trial: trial["contexts"])
    title = f"A tree of {plural(own['contexts'], 'context')} scores {own['held_out_bits']:.3f} bits a step"
    if largest["contexts"] > own["contexts"]:
        title += f"; one of {largest['contexts']:,} scores {largest['held_out_bits']:.3f}"
    marks = (1, 2, 5) if largest["contexts"] < 100 * min(columns["contexts"]) else (1,)
    ticks = [mark * 10**power for power in range(10) for mark in marks]
    return Chart(
        title,
        "Each threshold's tree, grown on four fifths of the users and scored on the rest, so its score can differ from "
        "the final model's. Lower is better.",
        Table("", columns, formats),
        lines(
            [
                line("Trees tried", columns["contexts"], columns["held_out_bits"], MAIN),
                line("This model", [own["contexts"]], [own["held_out_bits"]], CHOSEN),
            ],
            specs.axis("Contexts (log scale)", type="log", showgrid=False, hoverformat=",d", tickvals=ticks),
            specs.bits_axis(columns["held_out_bits"]),
        ),
        {"min_gain": "Threshold", "held_out_bits": "Held-out bits a step"},
    )


def _loss_chart(details: Mapping[str, Any], remark: str) -> Chart | None:
    own, first = details.get("held_out_bits"), details.get("order_1_held_out_bits")
    if own is None or not first:
        return None
    losses = {"Order 1": first, "Its chain alone": details.get("chain_held_out_bits"), "This model": own}
    names = [name for name, bits in losses.items() if bits is not None]
    title = f"Held out, the model scores {own:.3f} bits a step, "
    if f"{own:.3f}" == f"{first:.3f}":
        title += "as order 1 does"
    else:
        title += f"{percent(abs(1 - own / first))} {'better' if own < first else 'worse'} than order 1"
    bits = Series("Held-out bits a step", [losses[name] for name in names], colour=[GREY] * (len(names) - 1) + [BLUE])
    return Chart(
        title,
        f"The loss on users whom it did not learn from, where lower is better. A small gap could be luck.{remark}",
        Table("", {"model": names, "held_out_bits": bits.values}, {"model": "", "held_out_bits": ".4f"}),
        bars(list(map(text_label, names)), [bits], "{:.3f}".format),
        {"held_out_bits": bits.name},
    )


def _clones_chart(clones: Records, complete: bool) -> Chart | None:
    """A state's clones are numbered from 1, the most visited first."""
    counts = {clone["state"]: clone["clone"] for clone in sorted(clones, key=lambda clone: clone["clone"])}
    if not (states := sorted(counts, key=lambda state: -counts[state])):
        return None
    shown, labels = states[:SHOWN_ROWS], Labels([states[:SHOWN_ROWS]])
    return Chart(
        f"The model splits {labels.quoted(shown[:1])} into {'at least ' * (not complete)}{counts[shown[0]]:,} clones",
        "Each clone of a state serves ways in that lead on alike."
        + " Rare ways in are not listed, so a state may have more." * (not complete)
        + cut_note(len(shown), len(states), "the states with most"),
        Table("", {"state": states, "clones": [counts[state] for state in states]}, {"state": "", "clones": ",d"}),
        bars(
            [labels.path([state]) for state in shown],
            [Series("Clones", [counts[state] for state in shown])],
            "{:,.0f}".format,
        ),
    )


def _classes_chart(classes: Records) -> Chart | None:
    if not (shown := classes[:SHOWN_ROWS]):
        return None
    columns = {"commonest_context": [one["commonest_contexts"][0] for one in classes]}
    columns |= {name: [one[name] for one in classes] for name in ("contexts", "steps")}
    labels, steps = Labels(columns["commonest_context"][:SHOWN_ROWS]), sum(columns["steps"])
    rows = [
        labels.path(one["commonest_contexts"][0], after=f"and {one['contexts'] - 1:,} more" * (one["contexts"] > 1))
        for one in shown
    ]
    return Chart(
        f"The model pools {plural(sum(columns['contexts']), 'context')} into {plural(len(classes), 'distribution')}",
        "The share of the log's steps that each distribution serves, under its commonest context."
        + cut_note(len(shown), len(classes), "the busiest"),
        Table("", columns, {"commonest_context": "", "contexts": ",d", "steps": ",d"}),
        bars(rows, [Series("Share of steps", [one["steps"] / steps for one in shown])]),
    )


def _contexts_chart(contexts: Sequence[int]) -> Chart:
    lengths = list(range(len(contexts)))
    return Chart(
        f"The model has {plural(sum(contexts), 'context')}, of up to {plural(lengths[-1], 'state')}",
        "The histories of each length that it tells apart, with those that only serve to back off.",
        Table("", {"length": lengths, "contexts": contexts}, {"length": "d", "contexts": ",d"}),
        bars(
            [text_label(f"Histories of {plural(n, 'state')}" if n else "No history") for n in lengths],
            [Series("Contexts", contexts)],
            "{:,.0f}".format,
        ),
    )
