"""Counts as a sparse matrix, a row for each context and a column for each next state, and their pooling.

The cost of a row is minus its log-likelihood under its own distribution: N·ln N − Σ n·ln n. The loss of a pool
of rows is what pooling adds to their costs. It is never negative, and a pool loses at least as much as any
parts that it is cut into, even parts that share a row's counts between them. Every bound rests on that.
"""

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.base.arrays import Floats, Ints, group, owners, spans, x_log_x

TOLERANCE = 1e-9  # nats a step: smaller differences count as ties


def row_costs(counts: csr_array) -> Floats:
    row = owners(np.diff(counts.indptr))
    return x_log_x(counts.sum(axis=1)) - np.bincount(row, x_log_x(counts.data), counts.shape[0])


def pool(counts: csr_array, classes: Ints, size: int) -> csr_array:
    """A row for each of `size` classes, holding the sum of its members."""
    rows = len(classes)
    return csr_array(csr_array((np.ones(rows, counts.dtype), (classes, np.arange(rows))), shape=(size, rows)) @ counts)


def total_cost(counts: csr_array, classes: Ints) -> float:
    return float(row_costs(pool(counts, classes, int(classes.max()) + 1)).sum())


def merge_proportional(counts: csr_array) -> tuple[csr_array, Ints]:
    """Pools the rows that have the same distribution, which loses nothing. Also returns where each row went."""
    counts = counts.sorted_indices()
    lengths = np.diff(counts.indptr)
    divisors = np.gcd.reduceat(counts.data, counts.indptr[:-1])
    tokens = group(counts.indices, counts.data // np.repeat(divisors, lengths)).of_row
    # Naming adjacent pairs of tokens halves every row, until a single token names it. No hash, so no collision.
    while len(tokens) > len(lengths):
        position = spans(np.zeros_like(lengths), lengths)
        left = np.flatnonzero(position % 2 == 0)
        has_right = np.append(position[1:] > 0, False)[left]
        tokens = group(tokens[left], np.where(has_right, np.roll(tokens, -1)[left] + 1, 0)).of_row
        lengths = (lengths + 1) // 2
    return pool(counts, tokens, int(tokens.max()) + 1), tokens
