"""An order for each state, with the highest likelihood that a budget for their sum allows."""

from dataclasses import replace

import numpy as np

from trailchain.engine.arrays import Floats, Ints
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.models.budget_curve import StateFits
from trailchain.engine.models.maps import ContextMap
from trailchain.engine.models.training import Fitted, Training
from trailchain.engine.ranges import check_whole
from trailchain.engine.results import Table
from trailchain.engine.text import plural

SHOWN_UPGRADES = 10


def fit_budget(training: Training, *, budget: int) -> Fitted:
    check_whole("budget", budget, 0)
    fits = StateFits.of(training.counts, _held_out(training), training.tree)
    orders, curve = fits.orders(budget), fits.curve()
    total, states = int(orders[1:].sum()), training.counts.states
    point = fits.point(budget, orders)
    fields = {
        "budget": budget,
        "total_order": total,
        "fractional_order": point.fractional_order,
        "held_out_bits": point.held_out_bits,
        "state_orders": dict(zip(fits.labels[1:], orders[1:].tolist(), strict=True)),
    }
    remark = (
        f"The orders of {plural(states, 'state')} add up to {total:,} of a budget of {budget:,}, "
        f"a fractional order of {point.fractional_order:.2f}."
    )
    if budget > fits.knapsack.useful:
        remark += f" No more is of use up to --max-order {training.counts.max_order}."
    if point.held_out_bits is not None:
        remark += f" Held out, it scores about {point.held_out_bits:.3f} bits a step."
    first = replace(curve, upgrades=curve.upgrades[:SHOWN_UPGRADES]).tables()[-1]
    parts: list[str | Table] = [remark, _orders_table(fits, orders), first, curve.comparison()]
    return Fitted(_map_of(training.tree, orders), fields | curve.to_dict(), parts)


def _held_out(training: Training) -> Floats | None:
    if not training.sample_losses:
        return None
    sample = training.sample
    share = sample.weight / sample.weight.sum()
    orders = training.sample_losses
    return np.stack([np.bincount(sample.current, share * bits, sample.states + 1) for bits in orders])


def _map_of(tree: ContextTree, orders: Ints) -> ContextMap:
    allowed = orders[tree.levels[1].state]
    kept = {1: allowed >= 1}
    for order in range(2, int(orders.max()) + 1):
        allowed = allowed[tree.levels[order].parent]
        kept[order] = allowed >= order
    return ContextMap(tree, kept)


def _orders_table(fits: StateFits, orders: Ints) -> Table:
    gain = fits.gains[orders, np.arange(len(orders))]
    states = 1 + np.argsort(-gain[1:], kind="stable")
    columns = {"state": [fits.labels[s] for s in states], "order": orders[states], "log_likelihood_gain": gain[states]}
    formats = {"state": "", "order": "d", "log_likelihood_gain": "+,.1f"}
    return Table("Each state's order, and what it gains over order 0", columns, formats)
