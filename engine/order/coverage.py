"""How far back the data could have shown memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.trails.tally import FOLDS

COMMON_TOGETHER = 0.8  # the common states are the most visited that make up this share of the steps
COMMON_ALONE = 0.01  # and any other with this share
ENOUGH_STEPS = 20
ENOUGH_SHARE = 0.2
SEVERAL = FOLDS


@dataclass(frozen=True)
class Coverage:
    """For each current state, its steps and the highest order at which enough of them have a repeated context.

    A context repeats when it occurs in two folds, so one user who goes round in circles does not count.
    """

    steps: Ints
    through: Ints

    @classmethod
    def of(cls, rows: CountRows, tree: ContextTree) -> "Coverage":
        levels = tree.levels[1:] or tree.levels
        steps = levels[0].support
        firsts = [np.arange(len(steps))]  # each state's first context, at each order
        for level in levels[1:]:
            firsts.append(np.searchsorted(level.parent, firsts[-1]))
        through = np.zeros(len(steps), np.int64)
        fold: Ints = rows.fold.astype(np.uint8)
        context = levels[-1].context.take(tree.transition_of_row)
        for level, first in zip(tree.levels[:0:-1], reversed(firsts), strict=False):
            fold, context = _only_fold(context, fold, level.contexts), level.parent
            repeated = np.add.reduceat(level.support * (fold == SEVERAL), first)
            through += repeated >= np.maximum(ENOUGH_STEPS, ENOUGH_SHARE * steps)
        return cls(steps, through)


def _only_fold(index: Ints, fold: Ints, size: int) -> Ints:
    """The one fold that each index occurs in, or SEVERAL."""
    only = np.empty(size, np.uint8)
    only[index] = fold
    only[index.compress(only.take(index) != fold)] = SEVERAL
    return only


def tested_through(blocks: Sequence[Coverage]) -> int:
    steps, through = np.concatenate([b.steps for b in blocks]), np.concatenate([b.through for b in blocks])
    ranked = np.sort(steps)[::-1]
    least = ranked[np.searchsorted(np.cumsum(ranked), COMMON_TOGETHER * steps.sum())]
    return int(through[steps >= min(least, COMMON_ALONE * steps.sum())].min())
