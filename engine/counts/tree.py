"""Every order of a count table at once: the tree of contexts, with the transitions out of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Ints, n_log_n, sort_order, totals
from trailchain.engine.counts.roll_up import RollUp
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
    """Every level, with its transitions put in order of context."""
    roll_up = RollUp(rows)
    levels: list[Level] = []
    place: Ints = np.arange(0)
    for level in reversed(list(roll_up.orders())):
        order = sort_order([level.context])
        shorter = place[level.shorter()[order]] if levels else order
        following = level.next[order].astype(np.int64)
        levels.append(
            Level(level.parent, level.state.astype(np.int64), level.context[order], following, level.n[order], shorter)
        )
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
    return ContextTree(tuple(levels), place[roll_up.transition_of_row()])


def history_columns(tree: ContextTree, order: int, contexts: Ints) -> list[Ints]:
    """A column for each state of these contexts of one order, oldest first."""
    columns = []
    for level in tree.levels[order:0:-1]:
        columns.append(level.state[contexts])
        contexts = level.parent[contexts]
    return columns
