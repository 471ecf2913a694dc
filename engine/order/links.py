"""The first-order transitions, which are all that crosses from block to block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree


@dataclass(frozen=True)
class Links:
    current: Ints
    next: Ints
    n: Ints

    @classmethod
    def of(cls, tree: ContextTree) -> "Links":
        """None at all for a tree of order 0."""
        if len(tree.levels) == 1:
            return cls(*np.zeros((3, 0), np.int32))
        level = tree.levels[1]
        return cls(level.state[level.context].astype(np.int32), level.next.astype(np.int32), level.n)

    @classmethod
    def joined(cls, parts: Sequence["Links"]) -> "Links":
        return cls(*map(np.concatenate, zip(*((part.current, part.next, part.n) for part in parts), strict=True)))

    def parameters(self, states: int, max_order: int) -> list[float]:
        """For each order, its free parameters when histories and next steps may follow these links only."""
        choices = np.maximum(np.bincount(self.current, minlength=states + 1) - 1, 0)
        histories = np.ones(states + 1)  # by last state
        parameters = [float(states)]
        for _ in range(max_order):
            parameters.append(float((histories * choices).sum()))
            histories = np.bincount(self.next, histories[self.current], states + 1).astype(np.float64)
            histories[RESET] = 1
        return parameters
