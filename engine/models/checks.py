"""What must hold of a model that was read from a file."""

import numpy as np

from trailchain.engine.arrays import Floats, Ints, totals
from trailchain.engine.counts.rows import HIGHEST_ORDER, RESET
from trailchain.engine.models.contexts import NONE, Contexts
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.lookups import in_chunks, pair_keys
from trailchain.engine.models.tables import ModelTables

TOLERANCE = 1e-7
CHECKED_TOGETHER = 2**15


def check_tables(arrays: ModelTables) -> None:
    """Raises ValueError, saying what is wrong."""
    labels, links = arrays.labels, arrays.links
    named = len(labels) > 1 and labels[0] is None and len(arrays.numbers) == len(labels)
    _require(named and np.isfinite(arrays.state_log_likelihood).all(), "its states are not distinct and complete")
    _require(
        _within(links.state, 0, len(labels) - 1)
        and _within(links.next, 0, len(labels) - 1)
        and _rising(pair_keys(links.state, links.next, len(labels)))
        and (links.n > 0).all()
        and (arrays.visits > 0).all(),
        "its first-order counts do not match its states",
    )
    _check_contexts(arrays.contexts, len(arrays.distributions))
    _check_distributions(arrays.distributions, arrays.ranking.rank)
    smoothing = arrays.estimator.smoothing
    _require(smoothing is None or len(smoothing) > arrays.contexts.order, "its smoothing lacks some orders")


def _check_contexts(contexts: Contexts, distributions: int) -> None:
    parent = contexts.parent
    _require(
        len(contexts)
        and parent[0] == NONE
        and _within(parent[1:], 0, np.arange(len(contexts) - 1))
        and _within(contexts.state, 0, contexts.width - 2)
        and _rising(contexts.keys)
        and not ((contexts.state[parent[1:]] == RESET) & (parent[1:] > 0)).any(),
        "its contexts do not form a tree",
    )
    deepest = len(contexts) - 1
    for _ in range(HIGHEST_ORDER):
        deepest = max(parent[deepest], 0)
    _require(deepest == 0, "its contexts are too long")
    _require(
        _within(contexts.distribution, 0, distributions - 1) and _within(contexts.overall, 0, distributions - 1),
        "a context has no distribution",
    )


def _check_distributions(table: Distributions, rank: Ints) -> None:
    _require(
        _within(table.parent, NONE, np.arange(len(table)) - 1)
        and _within(table.distribution, 0, len(table) - 1)
        and _within(table.next, 0, table.width - 2)
        and _within(table.shorter, NONE, len(table.shorter) - 1)
        and _rising(table.keys)
        and table.generations,
        "its transitions do not match its distributions",
    )
    _require(_within(rank, 0, table.width - 2), "its ranks are out of range")
    in_chunks(lambda some: _check_sums(table, some), len(table), CHECKED_TOGETHER)


def _check_sums(table: Distributions, some: slice) -> None:
    rows = slice(table.starts[some.start], table.starts[some.stop])
    backoff, parent, support, n = table.backoff[some], table.parent[some], table.support[some], table.n[rows]
    member = table.distribution[rows] - some.start
    _require(
        (n > 0).all() and (support > 0).all() and (totals(member, n, len(support)) <= support).all(),
        "its counts do not add up",
    )
    shorter, inherits = table.shorter[rows], parent[member]
    same_step = table.keys[shorter] == pair_keys(inherits, table.next[rows], table.width)
    _require(
        np.where(shorter == NONE, inherits == NONE, same_step).all(), "its transitions do not match their parents'"
    )
    own = table.probability[rows] - backoff[member] * table.inherited(rows)
    mass = np.bincount(member, own, len(backoff)) + backoff
    _require(
        _within(backoff, 0, 1 + TOLERANCE)
        and _within(own, -TOLERANCE, 1 + TOLERANCE)
        and _within(mass, 1 - TOLERANCE, 1 + TOLERANCE)
        and (parent[backoff == 0] == NONE).all(),
        "its probabilities do not add up to 1",
    )


def _within(values: Ints | Floats, low: float, high: float | Ints) -> bool:
    return bool((values >= low).all() and (values <= high).all())


def _rising(keys: Ints) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
