"""How far back the data could have shown memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.arrays import Ints, totals
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import ContextTree

COMMON_TOGETHER = 0.8  # the common states are the most visited that make up this share of the steps
COMMON_ALONE = 0.01  # and any other with this share
ENOUGH_STEPS = 20
ENOUGH_SHARE = 0.2


@dataclass(frozen=True)
class Coverage:
    """For each current state, its steps and the highest order at which enough of them have a repeated context.

    A context repeats when it occurs in two folds, so one user who goes round in circles does not count.
    """

    steps: Ints
    through: Ints

    @classmethod
    def of(cls, rows: CountRows, tree: ContextTree) -> "Coverage":
        top = tree.levels[-1]
        folds = np.zeros(top.contexts, np.uint16)  # a bit for each
        np.bitwise_or.at(folds, top.context[tree.transition_of_row], np.uint16(1) << rows.fold.astype(np.uint16))
        repeats: list[Ints] = []
        for level, shorter in zip(tree.levels[:0:-1], tree.levels[-2::-1], strict=True):
            repeats.append(np.flatnonzero(np.bitwise_count(folds) > 1))
            merged = np.zeros(shorter.contexts, np.uint16)
            np.bitwise_or.at(merged, level.parent, folds)
            folds = merged
        steps = tree.levels[min(1, len(repeats))].support
        through = np.zeros(len(steps), np.int64)
        for order, contexts in enumerate(reversed(repeats), 1):
            support = tree.levels[order].support[contexts]
            for level in tree.levels[order:1:-1]:
                contexts = level.parent[contexts]
            through += totals(contexts, support, len(steps)) >= np.maximum(ENOUGH_STEPS, ENOUGH_SHARE * steps)
        return cls(steps, through)


def tested_through(blocks: Sequence[Coverage]) -> int:
    steps, through = np.concatenate([b.steps for b in blocks]), np.concatenate([b.through for b in blocks])
    ranked = np.sort(steps)[::-1]
    least = ranked[np.searchsorted(np.cumsum(ranked), COMMON_TOGETHER * steps.sum())]
    return int(through[steps >= min(least, COMMON_ALONE * steps.sum())].min())
