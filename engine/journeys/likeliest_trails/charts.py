"""The charts of a model's likeliest trails, alone and beside a log's commonest."""

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import plural
from trailchain.engine.charts.bars import Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.charts.specs import BLUE, ORANGE

SHOWN_TRAILS = 20


def _chance(probability: float) -> str:
    return f"{100 * probability:.3g}%"


def trails_chart(table: Table, search: str) -> Chart:
    """`search` says which trails were looked for. Without one, there is just the trail that was asked about."""
    trails, chances = (table.columns[name][:SHOWN_TRAILS] for name in ("trail", "probability"))
    labels, top = Labels(trails), chances.index(max(chances))
    return Chart(
        f"The model gives {labels.quoted(trails[top])} a probability of {_chance(chances[top])}"
        + ", the highest of these" * (len(trails) > 1),
        f"{search}{'. ' * bool(search)}These are the model's probabilities, not counts from a log."
        + cut_note(len(trails), len(table), "the likeliest"),
        table,
        bars(list(map(labels.path, trails)), [Series("The model's probability", chances)], _chance),
        {"probability": "The model's probability"},
    )


def n_grams_chart(table: Table, top: int) -> Chart:
    """The log's commonest trails, and where the model ranks each among its `top`."""
    trails, counts, ranks = (table.columns[name][:SHOWN_TRAILS] for name in ("trail", "count", "model_rank"))
    labels, shared = Labels(trails), sum(rank is not None for rank in table.columns["model_rank"])
    rows = [
        labels.path(trail, after=f"(model's rank {rank})" if rank else f"(not in the model's top {top:,})")
        for trail, rank in zip(trails, ranks, strict=True)
    ]
    seen = Series("Times in the log", counts, colour=[BLUE if rank else ORANGE for rank in ranks])
    return Chart(
        f"The model's top {top:,} include {shared:,} of the log's {plural(len(table), 'commonest trail')}",
        "How often each was observed in the log. The model misses any that is orange."
        + cut_note(len(trails), len(table), "the commonest"),
        table,
        bars(rows, [seen], "{:,.0f}".format),
        {"count": seen.name},
    )
