"""The states that a context of the tree stands for."""

from trailchain.engine.arrays import Ints
from trailchain.engine.counts.tree import ContextTree


def history_columns(tree: ContextTree, order: int, contexts: Ints) -> list[Ints]:
    """A column for each state of these contexts of one order, oldest first."""
    columns = []
    for level in tree.levels[order:0:-1]:
        columns.append(level.state[contexts])
        contexts = level.parent[contexts]
    return columns
