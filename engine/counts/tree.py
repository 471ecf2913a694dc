"""Every order of a count table at once: the tree of contexts, with the transitions out of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.arrays import Ints, group, n_log_n, run_starts, sort_order, totals
from trailchain.engine.counts.rows import CountRows


@dataclass(frozen=True)
class Level:
    """The contexts of one order, and their transitions sorted by (context, next).

    A context is its `parent`, one step shorter, preceded by `state`. One that reaches a trail's start goes on
    at every higher order, padded with the reset state. Order 0 has a single context.
    """

    parent: Ints
    state: Ints
    context: Ints
    next: Ints
    n: Ints
    shorter: Ints  # for each transition, the same step at the order below

    @property
    def contexts(self) -> int:
        return len(self.parent)

    @cached_property
    def support(self) -> Ints:
        """Steps out of each context."""
        return totals(self.context, self.n, self.contexts)

    @property
    def log_likelihood(self) -> float:
        return n_log_n(self.n) - n_log_n(self.support)


@dataclass(frozen=True)
class ContextTree:
    levels: tuple[Level, ...]  # by order, from 0
    transition_of_row: Ints  # for each count row, its transition at the top order


def grow_tree(rows: CountRows) -> ContextTree:
    """Rolls the rows up to every lower order. One sort by history numbers the contexts of all of them."""
    order = sort_order([*rows.history, rows.next])
    starts = np.arange(len(rows)) == 0
    context: Ints = np.zeros(len(rows), np.int64)
    parents: list[Ints] = [np.zeros(1, np.int64)]
    states: list[Ints] = [np.zeros(1, np.int64)]
    for column in rows.history:
        state = column[order]
        starts |= run_starts(state)
        first = np.flatnonzero(starts)
        parents.append(context[first])
        states.append(state[first].astype(np.int64))
        context = np.cumsum(starts) - 1

    following = rows.next[order]
    starts |= run_starts(following)
    first = np.flatnonzero(starts)
    transition_of_row = np.empty(len(rows), np.int64)
    transition_of_row[order] = np.cumsum(starts) - 1
    context, following = context[first], following[first].astype(np.int64)
    n = totals(transition_of_row, rows.n, len(first))

    levels = []
    for parent, state in zip(reversed(parents), reversed(states), strict=True):
        shorter_context = parent[context]
        shorter = group(shorter_context, following)
        levels.append(Level(parent, state, context, following, n, shorter.of_row))
        context, following, n = shorter_context[shorter.first_row], following[shorter.first_row], shorter.total(n)
    return ContextTree(tuple(reversed(levels)), transition_of_row)
