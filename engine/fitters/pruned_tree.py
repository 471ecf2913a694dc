"""A context tree that keeps a longer history only where it pays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, numbered, run_starts, sort_order, sums_by, x_log_x
from trailchain.engine.base.errors import TrailchainError, check_number, check_whole
from trailchain.engine.base.results import Table
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.assembly import ContextMap
from trailchain.engine.smoothing.formula import Smoothing, uniform

HALVINGS = 30
THRESHOLDS = (1024, 256, 64, 32, 16, 8, 4, 2, 1, 0)
TOLERANCE = 0.001  # a smaller tree wins if its held-out loss is within this share of the least
SPLITS = 5
ROWS_FOR_MORE_SPLITS = 200_000


@dataclass(frozen=True)
class Nodes:
    """The nodes of one level. `parent` is a position in the level above, and `context` a number in the whole tree."""

    context: Ints
    parent: Ints
    gain: Floats


@dataclass(frozen=True)
class Subtree:
    """A part of a context tree, with each node's gain. `levels[0]` is the root, which always stays."""

    levels: Sequence[Nodes]

    def __len__(self) -> int:
        return sum(len(nodes.context) for nodes in self.levels)

    def pruned(self, price: float) -> "Subtree":
        """The subtree with the most gain, when each node costs `price`.

        A node stays if it pays its way together with the descendants that stay, so a poor one can lead to a rich. The
        result at a higher price is a part of the result at a lower one.
        """
        paying: list[Bools] = []
        below: Floats | float = 0
        for nodes, upper in zip(self.levels[:0:-1], self.levels[-2::-1], strict=True):
            profit = nodes.gain - price + below
            paying.insert(0, profit > 0)
            below = sums_by(nodes.parent, np.maximum(profit, 0), len(upper.context))
        return self.only(paying)

    def only(self, chosen: Sequence[Bools]) -> "Subtree":
        """The chosen nodes of each level below the root, as far as their ancestors are chosen too."""
        levels, above = [self.levels[0]], np.ones(1, np.bool_)
        for nodes, marks in zip(self.levels[1:], chosen, strict=True):
            place, above = numbered(above), marks & above[nodes.parent]
            rows = np.flatnonzero(above)
            levels.append(Nodes(nodes.context[rows], place[nodes.parent[rows]], nodes.gain[rows]))
        return Subtree(levels)

    def price_for(self, size: int) -> float:
        """The lowest price that leaves at most `size` nodes. Nodes with an infinite gain must be no more than that."""
        larger = self.pruned(0)
        if len(larger) <= size:
            return 0.0
        gains = (nodes.gain[np.isfinite(nodes.gain)] for nodes in larger.levels)
        low, high = 0.0, 1 + max(float(gain.max(initial=0)) for gain in gains)
        for _ in range(HALVINGS):
            price = math.sqrt(low * high) if low else min(high / 2, 1)
            if len(smaller := larger.pruned(price)) > size:
                low, larger = price, smaller
            else:
                high = price
        return high


@dataclass(frozen=True)
class ThresholdTrial:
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
        formats = {"min_gain": "g", "contexts": ",d", "held_out_bits": ".4f"}
        parts.append(Table.of("Thresholds tried", trials, formats, "thresholds"))
    fields = {"min_gain": min_gain, "min_support": min_support, "thresholds": trials}

    def choose(tree: ContextTree) -> ContextMap:
        again = grower.grow(tree)
        return _map_of(again.pruned(min_gain if max_contexts is None else again.price_for(max_contexts)), tree)

    return Fitted(_map_of(kept, training.tree), fields, parts, training.held_out(choose))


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
        gains = list(_context_gains(tree, smoothing, self.training.counts.states))
        gains[1][self.every_state | (tree.levels[1].state == RESET)] = np.inf
        levels = [
            Nodes(np.arange(len(gain)), level.parent, gain) for level, gain in zip(tree.levels, gains, strict=True)
        ]
        supported = [
            ((level.support >= self.min_support) | np.isinf(gains[order])) & ~tree.padded(order)
            for order, level in enumerate(tree.levels[1:], 1)
        ]
        return Subtree(levels).only(supported)

    def trials(self, grown: Subtree) -> list[ThresholdTrial]:
        """Each threshold's size on the whole log, and its loss on a fifth of the users when grown on the others.

        On a small table each fifth takes a turn, as one alone would be noisy.
        """
        filled, size = np.sort(self.training.filled_folds), len(self.training.rows)
        if len(filled) < 2:
            return []
        splits = np.array_split(filled, min(SPLITS, len(filled)))[: max(ROWS_FOR_MORE_SPLITS // size, 1)]
        bits, steps = [], []
        for held in splits:
            tree, rows = self.training.split(held.tolist())
            bits.append(
                [self.training.held_out_bits(_map_of(kept, tree), rows) for kept in _at_each_threshold(self.grow(tree))]
            )
            steps.append(rows.n.sum())
        columns = THRESHOLDS, map(len, _at_each_threshold(grown)), np.average(bits, axis=0, weights=steps).tolist()
        return [ThresholdTrial(*trial) for trial in zip(*columns, strict=True)]


def _at_each_threshold(grown: Subtree) -> list[Subtree]:
    """The tree at each of THRESHOLDS."""
    trees = [grown]
    for threshold in reversed(THRESHOLDS):
        trees.insert(0, trees[0].pruned(threshold))
    return trees[:-1]


def _map_of(kept: Subtree, tree: ContextTree) -> ContextMap:
    marks = {
        order: np.bincount(nodes.context, minlength=level.contexts) > 0
        for order, (nodes, level) in enumerate(zip(kept.levels, tree.levels, strict=True))
        if len(nodes.context)
    }
    return ContextMap(tree, marks)


def _sizes(kept: Subtree, tree: ContextTree) -> Table:
    seen = [1, *(int((~tree.padded(order)).sum()) for order in range(1, len(tree.levels)))]
    columns = {"length": list(range(len(seen))), "kept": [len(nodes.context) for nodes in kept.levels], "seen": seen}
    return Table("Contexts of each length", columns, dict.fromkeys(columns, ",d"), name="lengths")


def _context_gains(tree: ContextTree, smoothing: Smoothing, states: int) -> Iterator[Floats]:
    """For each order from 0, the log-likelihood that each context adds to its next shorter one.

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
