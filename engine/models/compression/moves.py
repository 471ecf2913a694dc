"""The exact price of moving each context to each class, on sparse counts."""

import numpy as np
from scipy.sparse import csr_array, hstack

from trailchain.engine.arrays import Floats, Ints, group
from trailchain.engine.models.compression.clock import Clock
from trailchain.engine.models.compression.pools import row_costs, row_of_entry, x_log_x

BLOCK_CELLS = 1 << 21


class Moves:
    """Prices moves for the rows of `counts`.

    A row changes a class's cost by a sum over its entries and its total, and each term depends only on a column
    and a count. Few such pairs are distinct, so a table of their terms, times a 0/1 matrix, prices every move.
    """

    def __init__(self, counts: csr_array) -> None:
        self.counts = counts
        self.costs = row_costs(counts)
        entries = _with_totals(counts)
        pairs = group(entries.indices, entries.data)
        self._column = entries.indices[pairs.first_row]
        self._count = entries.data[pairs.first_row].astype(np.float64)
        signs = np.where(entries.indices == counts.shape[1], 1.0, -1.0)
        self._terms = csr_array((signs, pairs.of_row, entries.indptr), shape=(counts.shape[0], len(pairs)))
        self._row = row_of_entry(entries)

    @property
    def work(self) -> int:
        """Roughly the multiplications needed to price one class."""
        return self._terms.nnz + 2 * len(self.costs) + 20 * len(self._column)

    def leaving(self, pooled: csr_array, classes: Ints) -> Floats:
        """The loss that each row's class sheds when the row leaves it."""
        terms = self._terms
        before = _with_totals(pooled)[classes[self._row], self._column[terms.indices]]
        change = x_log_x(before) - x_log_x(before - self._count[terms.indices])
        return np.bincount(self._row, terms.data * change) - self.costs

    def joining(self, pooled: csr_array, classes: Ints, clock: Clock) -> tuple[Ints, Floats]:
        """For each row, the class other than its own that it can join most cheaply, and the loss that adds."""
        rows = np.arange(len(classes))
        best, price = classes.copy(), np.full(len(classes), np.inf)
        pooled = _with_totals(pooled)
        step = max(BLOCK_CELLS // max(*self._terms.shape, pooled.shape[1]), 8)
        for start in range(0, pooled.shape[0], step):
            clock.check()
            before = np.ascontiguousarray(pooled[start : start + step].toarray().T, np.float64)
            table = x_log_x(before[self._column] + self._count[:, None]) - x_log_x(before)[self._column]
            prices = np.asarray(self._terms @ table)
            at_home = np.flatnonzero((classes >= start) & (classes < start + step))
            prices[at_home, classes[at_home] - start] = np.inf
            cheapest = prices.argmin(axis=1)
            lowest = prices[rows, cheapest]
            best, price = np.where(lowest < price, start + cheapest, best), np.minimum(lowest, price)
        return best, price - self.costs


def _with_totals(counts: csr_array) -> csr_array:
    return hstack([counts, csr_array(counts.sum(axis=1)[:, None])], format="csr").sorted_indices()
