"""How small a model can be: an order for each state, and rare transitions pruned."""

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.specs import BESIDE, MAIN, line, lines
from trailchain.engine.counts.counts import Counts
from trailchain.engine.fitters.budget import budget_curve
from trailchain.engine.fitters.fitter import Training
from trailchain.engine.fitters.fixed import pruned_map
from trailchain.engine.models.budget_chart import MOST_OF_THE_GAIN
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.order.sweep import OrderRow
from trailchain.engine.order.verdict import Verdict
from trailchain.engine.report.robustness import Sample
from trailchain.engine.trails.tally import FOLDS

MIN_COUNTS = (1, 2, 3, 5, 10, 25, 100)
MOST_PRUNED_TRANSITIONS = 500_000  # a larger model is fitted to the sample
TESTED_FOLDS = range(FOLDS // 5)


def budget_chart(counts: Counts, evaluation: Evaluation, verdict: Verdict) -> Chart | None:
    """Held-out gain against the states' average order.

    Orders stop just past the practical one, or the budget would go on memory that exists only in sample.
    """
    top = min(verdict.order, verdict.practical_order + 1)
    return budget_curve(counts.at_order(top), evaluation).charts.get("budget")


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
