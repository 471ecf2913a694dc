"""Lower bounds on the loss of any `size` classes, for problems too large to prove.

Leaving contexts out, or merging next states, can only lower the least loss. So each bound may shrink the problem
until it is cheap. Rows come heaviest first.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.base.arrays import Floats, x_log_x
from trailchain.engine.fitters.compress.deadline import Deadline
from trailchain.engine.fitters.compress.exact import improve_and_bound
from trailchain.engine.fitters.compress.pools import pool

SPECTRAL_COLUMNS = 1200
CHAIN_CONTEXTS = 1500
CHAIN_WORK = 2e7
BLOCKS, BLOCK_CONTEXTS, BLOCK_COLUMNS = 3, 28, 128


def loss_bounds(counts: csr_array, size: int, deadline: Deadline) -> Iterator[float]:
    """Bounds, the cheapest first. None of them is the best on every problem."""
    counts = counts[np.argsort(-counts.sum(axis=1), kind="stable")]
    deadline.check()
    yield chain_bound(counts, size)
    deadline.check()
    yield spectral_bound(counts, size)
    yield from block_bounds(counts, size, deadline)


def chain_bound(counts: csr_array, size: int) -> float:
    """A bound from the cheapest pairs of contexts.

    Link each context to the next heavier one in its class: all but `size` have such a link. A context is in at most
    two links, so it can give each half of its counts, and the class loses at least half of what the pairs would.
    """
    counts = counts[:CHAIN_CONTEXTS]
    while (np.bincount(counts.indices).astype(float) ** 2).sum() > CHAIN_WORK:
        counts = counts[: counts.shape[0] * 3 // 4]
    pair_losses = _mixing(counts.sum(axis=1))
    columns = counts.tocsc()
    for column in np.flatnonzero(np.diff(columns.indptr) > 1):
        entries = slice(columns.indptr[column], columns.indptr[column + 1])
        rows = columns.indices[entries]
        pair_losses[np.ix_(rows, rows)] -= _mixing(columns.data[entries])
    pair_losses[np.triu_indices(len(pair_losses))] = np.inf
    return float(np.sort(pair_losses.min(axis=1))[:-size].sum() / 2)


def _mixing(counts: Floats) -> Floats:
    return x_log_x(counts[:, None] + counts) - x_log_x(counts)[:, None] - x_log_x(counts)


def spectral_bound(counts: csr_array, size: int) -> float:
    """A bound from the top `size` eigenvalues, which no `size` directions √q can beat: KL(p‖q) ≥ −ln⟨√p, √q⟩²."""
    if size >= min(counts.shape[1], SPECTRAL_COLUMNS):
        return 0.0
    roots = _narrowed(counts, SPECTRAL_COLUMNS).sqrt()
    captured = np.linalg.eigvalsh((roots.T @ roots).toarray())[-size:].sum()
    steps = float(counts.sum())
    return float(-steps * np.log(captured / steps))


def block_bounds(counts: csr_array, size: int, deadline: Deadline) -> Iterator[float]:
    """Gives each block of contexts `size` classes of its own, and adds up their proved losses."""
    total = 0.0
    for start in range(0, min(BLOCKS * BLOCK_CONTEXTS, counts.shape[0]), BLOCK_CONTEXTS):
        block = counts[start : start + BLOCK_CONTEXTS]
        if block.shape[0] <= size:
            return
        deadline.check()
        first_guess = np.minimum(np.arange(block.shape[0]), size - 1)
        total += improve_and_bound(_narrowed(block, BLOCK_COLUMNS), first_guess, size, deadline)[1]
        yield total


def _narrowed(counts: csr_array, width: int) -> csr_array:
    """Deals the next states, commonest first, round at most `width` columns."""
    rank = np.argsort(np.argsort(-counts.sum(axis=0), kind="stable"))
    return pool(counts.T.tocsr(), rank % width, min(width, len(rank))).T.tocsr()
