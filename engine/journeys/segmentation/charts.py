"""The charts of the kinds of user: their sizes, what sets each apart, and how their number was chosen."""

from collections.abc import Sequence

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts import specs
from trailchain.engine.charts.bars import Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.charts.specs import BESIDE, CHOSEN, GREY, MAIN, line, lines
from trailchain.engine.journeys.segmentation.portraits import Segment

SHOWN_CONTRASTS = 12


def segments_chart(segments: Sequence[Segment], table: Table, unit: str) -> Chart:
    labels = Labels(one.favoured_states for one in segments)
    largest = max(segments, key=lambda one: one.share)
    title = f"All {plural(largest.size, unit)} are in one segment"
    if segments[1:]:
        title = f"Of {len(segments)} segments, the largest has an estimated {percent(largest.share)} of the {unit}s"
    rows = []
    for one in segments:
        length = f", {one.mean_length:.1f} steps a trail" if one.mean_length else ""
        favours = "; favours" * bool(one.favoured_states)
        rows.append(labels.listed(f"Segment {one.segment}{length}{favours}", one.favoured_states))
    return Chart(
        title,
        f"The model's share of the {unit}s in each segment. One in doubt counts partly in each.",
        table,
        bars(rows, [Series("Share", [one.share for one in segments])]),
    )


def contrasts_chart(segments: Sequence[Segment], table: Table | None) -> Chart | None:
    """Every segment's clearest contrast comes before any one's second."""
    ranked = sorted((rank, place) for place, one in enumerate(segments) for rank in range(len(one.contrasts)))
    chosen = sorted((place, rank) for rank, place in ranked[:SHOWN_CONTRASTS])
    if table is None or not (shown := [(segments[p].segment, segments[p].contrasts[rank]) for p, rank in chosen]):
        return None
    labels = Labels([one.state, one.next] for _, one in shown)
    number, top = max(shown, key=lambda pair: abs(pair[1].rate - pair[1].others_rate))
    series = [
        Series("In the segment", [one.rate for _, one in shown]),
        Series("Everyone else", [one.others_rate for _, one in shown], colour=GREY),
    ]
    return Chart(
        f"After {labels.quoted([top.state])}, {percent(top.rate)} of segment {number}'s steps "
        f"{labels.going(top.next)}, against {percent(top.others_rate)} of everyone else's",
        "What sets each segment apart: observed shares of the steps out of a state. The segments were chosen to "
        "differ, so this is a description and no test." + cut_note(len(shown), len(ranked), "each segment's clearest"),
        table,
        bars([labels.path([one.state, one.next], f"Segment {number}:") for number, one in shown], series),
        {"rate": series[0].name, "others_rate": series[1].name},
    )


def candidates_chart(table: Table, chosen: int, unit: str) -> Chart | None:
    tried, bits = table.columns["segments"], table.columns["first_order_bits"]
    if len(tried) < 2 or chosen not in tried:
        return None
    own = bits[tried.index(chosen)]
    headings = {"first_order_bits": "From the current step", "with_memory_bits": "With memory"}
    title = f"More segments, up to {tried[-1]}, were not found to predict held-out {unit}s better, given memory"
    if chosen > 1:
        title = f"With {chosen} segments, held-out loss is {own:.3f} bits a step, against {bits[0]:.3f} with {tried[0]}"
    traces = [
        line(heading, tried, table.columns[name], look)
        for (name, heading), look in zip(headings.items(), (MAIN, BESIDE), strict=True)
    ]
    return Chart(
        title,
        f"The loss on held-out {unit}s, where lower is better. The gap between the lines is the memory that the "
        "segments do not explain. Segments can stand in for memory, so none is added that raises the dotted line.",
        table,
        lines(
            [*traces, line("Chosen", [chosen], [own], CHOSEN)],
            specs.order_axis("Segments") | {"dtick": 1 + tried[-1] // 15},
            specs.bits_axis(bits, table.columns["with_memory_bits"]),
        ),
        headings,
    )
