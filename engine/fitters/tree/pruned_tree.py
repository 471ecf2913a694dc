"""A context tree that keeps a longer history only where it pays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, numbered, sums_by
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.ranges import check_number, check_whole
from trailchain.engine.base.results import Table
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.fitters.tree.gains import context_gains
from trailchain.engine.models.assembly import ContextMap

HALVINGS = 30
THRESHOLDS = (1024, 256, 64, 32, 16, 8, 4, 2, 1, 0)
TOLERANCE = 0.001  # a smaller tree wins if its held-out loss is within this share of the least
SPLITS = 5
ROWS_FOR_MORE_SPLITS = 200_000


@dataclass(frozen=True)
class Tier:
    """The nodes of one depth. `parent` is a position in the tier above, and `name` is the caller's own number."""

    name: Ints
    parent: Ints
    gain: Floats


@dataclass(frozen=True)
class Subtree:
    """`tiers[0]` is the root, which always stays."""

    tiers: Sequence[Tier]

    def __len__(self) -> int:
        return sum(len(tier.name) for tier in self.tiers)

    def pruned(self, price: float) -> "Subtree":
        """A node stays if it pays its way together with the descendants that stay, so a poor one can lead to a rich.

        The result at a higher price is a part of the result at a lower one.
        """
        paying: list[Bools] = []
        below: Floats | float = 0
        for tier, upper in zip(self.tiers[:0:-1], self.tiers[-2::-1], strict=True):
            profit = tier.gain - price + below
            paying.insert(0, profit > 0)
            below = sums_by(tier.parent, np.maximum(profit, 0), len(upper.name))
        return self.only(paying)

    def only(self, chosen: Sequence[Bools]) -> "Subtree":
        """The chosen nodes of each tier below the root, as far as their ancestors are chosen too."""
        tiers, above = [self.tiers[0]], np.ones(1, np.bool_)
        for tier, marks in zip(self.tiers[1:], chosen, strict=True):
            place, above = numbered(above), marks & above[tier.parent]
            rows = np.flatnonzero(above)
            tiers.append(Tier(tier.name[rows], place[tier.parent[rows]], tier.gain[rows]))
        return Subtree(tiers)

    def price_for(self, size: int) -> float:
        """The lowest price that leaves at most `size` nodes. Nodes with an infinite gain must be no more than that."""
        larger = self.pruned(0)
        if len(larger) <= size:
            return 0.0
        gains = (tier.gain[np.isfinite(tier.gain)] for tier in larger.tiers)
        low, high = 0.0, 1 + max(float(gain.max(initial=0)) for gain in gains)
        for _ in range(HALVINGS):
            price = math.sqrt(low * high) if low else min(high / 2, 1)
            if len(smaller := larger.pruned(price)) > size:
                low, larger = price, smaller
            else:
                high = price
        return high


@dataclass(frozen=True)
class Trial:
    min_gain: float
    contexts: int
    held_out_bits: float


def fit_tree(
    training: Training, *, max_contexts: int | None = None, min_gain: float | None = None, min_support: int = 1
) -> Fitted:
    _check(max_contexts, min_gain, min_support)
    # A state with no context of its own would follow the links of other states, so they go only if they must.
    every_state = max_contexts is None or max_contexts >= training.counts.states + 2
    grower = _Grower(training if training.smoothed else replace(training, smoothed=True), min_support, every_state)
    grown, trials = grower.grow(training.tree), []
    if max_contexts is not None:
        min_gain, reason = grown.price_for(max_contexts), f"to stay within {max_contexts:,} contexts"
    elif min_gain is not None:
        reason = "as given"
    elif trials := grower.trials(grown):
        least = min(trial.held_out_bits for trial in trials)
        min_gain = next(trial.min_gain for trial in trials if trial.held_out_bits <= least * (1 + TOLERANCE))
        reason = f"the highest whose held-out loss is within {TOLERANCE:.1%} of the least"
    else:
        min_gain, reason = math.log(training.counts.steps), "as the log is too small to hold any of it out"
    kept = grown.pruned(min_gain)
    parts: list[str | Table] = [f"A context must gain more than {round(min_gain, 2):,g} in log-likelihood, {reason}."]
    parts.append(_sizes(kept, training.tree))
    if trials:
        parts.append(Table.of("Thresholds tried", trials, {"min_gain": "g", "contexts": ",d", "held_out_bits": ".4f"}))
    fields = {"min_gain": min_gain, "min_support": min_support, "thresholds": trials}
    return Fitted(_map_of(kept, training.tree), fields, parts)


def _check(max_contexts: int | None, min_gain: float | None, min_support: int) -> None:
    check_whole("min_support", min_support, 1)
    if max_contexts is not None:
        check_whole("max_contexts", max_contexts, 2)
    if min_gain is not None:
        check_number("min_gain", min_gain, 0)
        if max_contexts is not None:
            raise TrailchainError("--max-contexts chooses --min-gain. Give only one of them.")


@dataclass(frozen=True)
class _Grower:
    training: Training
    min_support: int
    every_state: bool

    def grow(self, tree: ContextTree) -> Subtree:
        """Every context with enough support, with its gain."""
        smoothing = self.training.estimator.smoothing
        assert smoothing is not None
        gains = list(context_gains(tree, smoothing, self.training.counts.states))
        gains[1][self.every_state | (tree.levels[1].state == RESET)] = np.inf
        tiers = [Tier(np.arange(len(gain)), level.parent, gain) for level, gain in zip(tree.levels, gains, strict=True)]
        supported = [
            ((level.support >= self.min_support) | np.isinf(gains[order])) & ~tree.padded(order)
            for order, level in enumerate(tree.levels[1:], 1)
        ]
        return Subtree(tiers).only(supported)

    def trials(self, grown: Subtree) -> list[Trial]:
        """Each threshold's size on the whole log, and its loss on a fifth of the users when grown on the others.

        On a small table each fifth takes a turn, as one alone would be noisy.
        """
        folds = self.training.counts.rows().fold
        filled = np.flatnonzero(np.bincount(folds))
        if len(filled) < 2:
            return []
        splits = np.array_split(filled, min(SPLITS, len(filled)))[: max(ROWS_FOR_MORE_SPLITS // len(folds), 1)]
        bits, steps = [], []
        for held in splits:
            tree, rows = self.training.split(held.tolist())
            bits.append([self.training.held_out_bits(_map_of(kept, tree), rows) for kept in _ladder(self.grow(tree))])
            steps.append(rows.n.sum())
        columns = THRESHOLDS, map(len, _ladder(grown)), np.average(bits, axis=0, weights=steps).tolist()
        return [Trial(*trial) for trial in zip(*columns, strict=True)]


def _ladder(grown: Subtree) -> list[Subtree]:
    """The tree at each of THRESHOLDS."""
    trees = [grown]
    for threshold in reversed(THRESHOLDS):
        trees.insert(0, trees[0].pruned(threshold))
    return trees[:-1]


def _map_of(kept: Subtree, tree: ContextTree) -> ContextMap:
    marks = {
        order: np.bincount(tier.name, minlength=level.contexts) > 0
        for order, (tier, level) in enumerate(zip(kept.tiers, tree.levels, strict=True))
        if len(tier.name)
    }
    return ContextMap(tree, marks)


def _sizes(kept: Subtree, tree: ContextTree) -> Table:
    seen = [1, *(int((~tree.padded(order)).sum()) for order in range(1, len(tree.levels)))]
    columns = {"length": list(range(len(seen))), "kept": [len(tier.name) for tier in kept.tiers], "seen": seen}
    return Table("Contexts of each length", columns, dict.fromkeys(columns, ",d"))
