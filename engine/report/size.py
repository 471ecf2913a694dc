"""How small a model can be: an order for each state, and rare transitions pruned."""

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.specs import BESIDE, MAIN, line, lines
from trailchain.engine.counts.counts import Counts
from trailchain.engine.fitters.budget import BudgetPoint, budget_curve
from trailchain.engine.fitters.fitter import Training
from trailchain.engine.fitters.fixed import pruned_map
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.order.sweep import OrderRow
from trailchain.engine.order.verdict import Verdict
from trailchain.engine.report.robustness import Sample
from trailchain.engine.trails.tally import FOLDS

MOST_OF_THE_GAIN = 0.9
MIN_COUNTS = (1, 2, 3, 5, 10, 25, 100)
MOST_PRUNED_TRANSITIONS = 500_000  # a larger model is fitted to the sample
TESTED_FOLDS = range(FOLDS // 5)


def budget_chart(counts: Counts, evaluation: Evaluation, verdict: Verdict) -> Chart:
    """Held-out gain against the states' average order.

    Orders stop just past the practical one, or the budget would go on memory that exists only in sample.
    """
    top = min(verdict.order, verdict.practical_order + 1)
    found = budget_curve(counts.at_order(top), evaluation)
    first = found.fixed_orders[1]

    def gain(point: BudgetPoint) -> float:
        return 1 - (point.held_out_bits or 0) / (first.held_out_bits or 1)

    fixed = found.fixed_orders[1:]
    fixed_gains = list(map(gain, fixed))
    best = max(fixed_gains)
    own, common = (
        next((point.fractional_order for point in points if gain(point) >= MOST_OF_THE_GAIN * best), top)
        for points in (found.curve, fixed)
    )
    title = "Giving each state its own order saves little or nothing"
    if own <= MOST_OF_THE_GAIN * common:
        title = f"An average order of {own:.2g} does the work of a fixed order {common:.0f}"
    columns: dict[str, list[float]] = {
        "budget": [point.budget for point in found.curve],
        "fractional_order": [point.fractional_order for point in found.curve],
        "held_out_gain": list(map(gain, found.curve)),
        "gain": [1 - point.log_likelihood / first.log_likelihood for point in found.curve],
    }
    traces = [
        line(
            "An order for each state", columns["fractional_order"], columns["held_out_gain"], MAIN | {"mode": "lines"}
        ),
        line("One order for all", [point.fractional_order for point in fixed], fixed_gains, BESIDE),
    ]
    x = specs.order_axis("Average order of the states") | {"hoverformat": ".2f", "rangemode": "tozero"}
    return Chart(
        title,
        "Each state gets its own order, and the aim is nine tenths of the best gain. The orders are chosen in sample "
        "and judged held out, so the curve can dip.",
        Table("", columns, {"budget": ",d", "fractional_order": ".2f", "held_out_gain": "+.2%", "gain": "+.2%"}),
        lines(traces, x, specs.gain_axis([g for g in columns["held_out_gain"] if g > 0], [best, -best / 4])),
    )


def pruning_chart(counts: Counts, sample: Sample, row: OrderRow) -> Chart | None:
    """The gain that survives dropping rare transitions. None if nothing can be held out, or there is no gain."""
    order, remark = row.order, ""
    if row.transitions > MOST_PRUNED_TRANSITIONS:
        counts, remark = sample.counts, sample.sentence()
    training = Training(counts.at_order(order))
    tested = set(training.counts.rows().fold.tolist())
    if tested <= set(TESTED_FOLDS) or tested.isdisjoint(TESTED_FOLDS):
        return None
    tree, rows = training.split(TESTED_FOLDS)
    first = training.held_out_bits(pruned_map(tree, 1, 1), rows)
    n = tree.levels[order].n
    sizes = {least: kept for least in MIN_COUNTS if (kept := int((n >= least).sum()))}
    gains = [1 - training.held_out_bits(pruned_map(tree, order, least), rows) / first for least in sizes]
    if gains[0] <= 0:
        return None
    shares = [kept / len(n) for kept in sizes.values()]
    last = max(place for place, gain in enumerate(gains) if gain >= MOST_OF_THE_GAIN * gains[0])
    title = "Rare transitions matter: dropping them loses much of the gain"
    if shares[last] < 1:
        title = f"{percent(shares[last])} of the transitions give {percent(gains[last] / gains[0])} of the gain"
    elif shares[-1] == 1:
        title = "No transition is rare enough to drop"
    columns = {"min_count": list(sizes), "transitions": list(sizes.values()), "kept": shares, "held_out_gain": gains}
    names = [str(least) for least in sizes]
    kept_gains = [max(gain, 0) / gains[0] for gain in gains]
    return Chart(
        title,
        f"The order-{order} model, pruned to the transitions seen often enough, and tested on a fifth of the "
        f"trails. With no gain kept, it is no better than order 1. {remark}".strip(),
        Table("", columns, {"min_count": "d", "transitions": ",d", "kept": ".1%", "held_out_gain": "+.2%"}),
        lines(
            [line("Gain kept", names, kept_gains, MAIN), line("Transitions kept", names, shares, BESIDE)],
            specs.axis("Least times seen", type="category", showgrid=False),
            specs.share_axis("Share kept", range=[-0.04, 1.06 * max(kept_gains)]),
        ),
    )
