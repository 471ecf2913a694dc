"""Whether the contexts of an order differ from their shorter ones by more than chance.

Held-out loss alone can be fooled: a further level also refines the smoothing, and identical trails that are dealt
round the folds make the folds alike. So each order must also pass this test. Among the steps out of a shorter
context, it counts the pairs that share both the longer context and the next state. If the oldest state does not
matter, the next states could be shuffled among those steps, and the count's mean and variance under shuffling are
known exactly, however sparse the table (Mantel's statistic). On a dense table this is Pearson's chi-square.
"""

import math
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by, totals
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import Level, Links

FEWEST_STEPS = 4


@dataclass(frozen=True)
class Agreement:
    """The pairs beyond the number expected, and their variance. Both add up over shorter contexts."""

    excess: float = 0.0
    variance: float = 0.0

    def __add__(self, other: "Agreement") -> "Agreement":
        return Agreement(self.excess + other.excess, self.variance + other.variance)

    @property
    def p_value(self) -> float:
        if self.variance < 1e-6:
            return 1.0
        freedom = max(self.variance / 2, 1)
        return chi_square_tail(freedom + self.excess * (2 * freedom / self.variance) ** 0.5, freedom)


@dataclass(frozen=True)
class _Margin:
    """The rows, or the columns, of many tables."""

    table: Ints
    n: Ints

    def moments(self, tables: Ints, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """The sum of each table's matrix, and the squared sizes of its pairwise part and its single-step part.

        The matrix is 1/(n − 1) where two steps share a line.
        """
        lines = np.flatnonzero(self.n > 1)
        table, n = self.table.take(lines), self.n.take(lines).astype(np.float64)
        total, squares = (sums_by(table, values, tables[-1] + 1)[tables] for values in (n, n / (n - 1)))
        pairwise = squares - 2 * total / (steps - 2) + total**2 / ((steps - 1) * (steps - 2))
        return total, pairwise, total * (1 - total / steps)


def level_agreement(shorter: Level, level: Level) -> Agreement:
    rows, columns = _Margin(level.parent, level.support), _Margin(shorter.context, shorter.n)
    return _agreement(shorter.support, rows, columns, level.context, level.shorter, level.n)


def first_order_agreement(links: Links) -> Agreement:
    """Order 1 against order 0 with the empty trail ruled out: whether a trail ends, and if not where it goes."""
    ends, started = links.next == RESET, links.state != RESET
    whether = _table_agreement(links.state[started], ends[started].astype(np.int64), links.n[started])
    return whether + _table_agreement(links.state[~ends], links.next[~ends], links.n[~ends])


def _table_agreement(row: Ints, column: Ints, n: Ints) -> Agreement:
    row_sums, column_sums = (totals(line, n, int(line.max()) + 1) for line in (row, column))
    if len(column_sums) <= 2:  # links that go on have been merged into one column
        n = totals(row.astype(np.int64) * 2 + column, n, 2 * len(row_sums))
        row, column = np.divmod(np.arange(len(n)), 2)
    rows, columns = (_Margin(np.zeros(len(sums), np.int64), sums) for sums in (row_sums, column_sums))
    return _agreement(n.sum(keepdims=True), rows, columns, row, column, n)


def _agreement(support: Ints, rows: _Margin, columns: _Margin, row: Ints, column: Ints, n: Ints) -> Agreement:
    """The agreement of tables with `support` steps each, whose cell in `row` and `column` holds `n`."""
    tables = np.flatnonzero(support >= FEWEST_STEPS)
    if not len(tables):
        return Agreement()
    steps = support[tables].astype(np.float64)
    (row_sum, row_pairs, row_singles), (column_sum, column_pairs, column_singles) = (
        margin.moments(tables, steps) for margin in (rows, columns)
    )
    expected = row_sum * column_sum / steps
    variance = 2 * row_pairs * column_pairs * (steps - 1) ** 2 / (steps * (steps - 3))
    variance += 4 * row_singles * column_singles * (steps - 1) / (steps - 2) ** 2

    cells = np.flatnonzero(n > 1)
    row, column, pairs = row[cells], column[cells], n[cells].astype(np.float64)
    table_steps = support[rows.table[row]]
    pairs *= (pairs - 1) / (rows.n[row] - 1) / (columns.n[column] - 1) * (table_steps - 1)
    return Agreement(float(pairs[table_steps >= FEWEST_STEPS].sum() - expected.sum()), float(variance.sum()))


def student_quantile(probability: float, freedom: int) -> float:
    """A quantile of Student's t, by integrating the density of arctan(t / √freedom): cos^(freedom − 1)."""
    edges = np.linspace(-math.pi / 2, math.pi / 2, 4001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(probability, mass / mass[-1], edges[1:]))


def chi_square_tail(statistic: float, freedom: float) -> float:
    """The chance of a larger statistic, by Wilson and Hilferty's cube-root approximation."""
    if statistic <= 0 or freedom <= 0:
        return 1.0
    variance = 2 / (9 * freedom)
    return 0.5 * math.erfc((math.cbrt(statistic / freedom) - 1 + variance) / math.sqrt(2 * variance))
