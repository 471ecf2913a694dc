"""What each context of a tree is worth: the log-likelihood that it adds to its next shorter one."""

from collections.abc import Iterator

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, run_starts, sort_order, x_log_x
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.smoothing.formula import Smoothing, uniform


def context_gains(tree: ContextTree, smoothing: Smoothing, states: int) -> Iterator[Floats]:
    """For each order from 0, a gain for each context.

    Raw frequencies overrate a rare context. Predicting each step from all the others underrates it, since one that
    was seen once then knows nothing. The gain is the mean of the two.
    """
    left_out: Floats = np.full(len(tree.levels[0].n), uniform(states))
    shorter_logs: list[Floats] = []
    for order, level in enumerate(tree.levels):
        n, support = level.n.astype(np.float64), level.support[level.context].astype(np.float64)
        successors = np.bincount(level.context)
        own, weight, _ = smoothing[order].top.split(n - 1, support - 1, successors[level.context] - (level.n == 1))
        left_out = own + weight * left_out[level.shorter]
        logs = [np.log(n / support), np.log(left_out)]
        raw, predicted = (
            np.bincount(level.context, n * (log - shorter[level.shorter]))
            for log, shorter in zip(logs, shorter_logs or logs, strict=True)
        )
        gain = (raw + predicted) / 2
        if order > 1:
            # The correction comes from raw counts, so it is trusted only as far as the context's steps repeat.
            trust = 1 - successors / level.support
            ranked = np.flatnonzero(trust)
            ranked = ranked[np.argsort(-gain[ranked], kind="stable")]
            gain[ranked] += trust[ranked] * (_gains_in_turn(level, tree.levels[order - 1], ranked) - raw[ranked])
        yield gain
        shorter_logs = logs


def _gains_in_turn(level: Level, shorter: Level, ranked: Ints) -> Floats:
    """What the raw likelihood gains as these contexts, one after another, take their steps from the shorter ones.

    A shorter context serves the steps that are left, so taking an odd context away helps its siblings too, and they
    then need no contexts of their own.
    """
    turn = np.full(level.contexts, -1)
    turn[ranked] = np.arange(len(ranked))
    rows = np.flatnonzero(turn[level.context] >= 0)
    of_row = turn[level.context[rows]]
    of_cells = _split_terms(level.n[rows], level.shorter[rows], of_row, shorter.n)
    of_contexts = _split_terms(level.support[ranked], level.parent[ranked], turn[ranked], shorter.support)
    return np.asarray(np.bincount(of_row, of_cells, len(ranked)) - of_contexts)


def _split_terms(n: Ints, source: Ints, turn: Ints, stock: Ints) -> Floats:
    """The change in Σ n·ln n as each count, in its turn, is split from what is left of `stock[source]`."""
    order = sort_order([source, turn])
    taken, source = n[order], source[order]
    earlier = np.cumsum(taken) - taken
    left = stock[source] - (earlier - np.maximum.accumulate(earlier * run_starts(source)))
    terms = np.empty(len(n))
    terms[order] = x_log_x(taken) + x_log_x(left - taken) - x_log_x(left)
    return terms
