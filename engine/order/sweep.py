"""The order sweep: a row for each order from 0 up."""

from dataclasses import dataclass
from typing import Any

from trailchain.engine.counts.account import Account
from trailchain.engine.counts.counting import counts_of
from trailchain.engine.order.in_sample import BlockFits, total_fits
from trailchain.engine.progress import stage
from trailchain.engine.results import Result, Table

FORMATS = {
    "order": "d",
    "log_likelihood": ",.1f",
    "gain": "+.2%",
    "contexts": ",d",
    "transitions": ",d",
    "support_ratio": ".3g",
    "prefetch_accuracy": ".2%",
}


@dataclass(frozen=True)
class OrderRow:
    order: int
    log_likelihood: float
    gain: float | None
    contexts: int
    transitions: int
    support_ratio: float
    prefetch_accuracy: float


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    input: Account
    orders: tuple[OrderRow, ...]

    def parts(self) -> list[str | Table]:
        return [self.input.sentences(), Table.of("", self.orders, FORMATS)]


def sweep(log: Any, *, max_order: int | None = None, holdout: bool = True, **options: Any) -> Sweep:
    """Fits every order up to `max_order`. `log` is Counts, or anything that `count` reads."""
    counts = counts_of(log, max_order, options, folded=holdout)
    stage("fitting each order")
    fits = total_fits(list(counts.map_blocks(BlockFits.of_rows)), counts.states)
    first = fits[1].log_likelihood if counts.max_order else None
    orders = tuple(
        OrderRow(
            order,
            fit.log_likelihood,
            (fit.log_likelihood - first) / abs(first) if first else None,
            fit.contexts,
            fit.transitions,
            fit.transitions / (counts.states + 1) ** (order + 1),
            fit.hits / counts.steps,
        )
        for order, fit in enumerate(fits)
    )
    return Sweep(counts.account, orders)
