"""The second opinions: the classical ways to choose an order, all from the data that was counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, find_all, sort_order, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree, Level, Links
from trailchain.engine.order.significance import chi_square_tail

SIGNIFICANCE = 0.01
TABULATED = 1024


@dataclass(frozen=True)
class SecondOpinions:
    """The order that each criterion chooses."""

    aic: int
    bic: int
    likelihood_ratio: int
    likelihood_ratio_on_links: int
    evidence: int
    peres_shields: int | None

    def sentence(self) -> str:
        names = ["AIC", "BIC", "likelihood ratio", "likelihood ratio on observed links", "Bayesian evidence"]
        orders = zip([*names, "Peres-Shields"], vars(self).values(), strict=True)
        return f"Second opinions on the order: {', '.join(f'{name} {k}' for name, k in orders if k is not None)}."


def second_opinions(
    log_likelihoods: Sequence[float],
    log_evidence: Sequence[float],
    fluctuations: Sequence[float],
    link_parameters: Sequence[float],
    states: int,
    steps: int,
) -> tuple[SecondOpinions, list[float], list[float]]:
    """The order that each criterion chooses, and then each order's AIC and BIC."""
    parameters = states * float(states + 1) ** np.arange(len(log_likelihoods))
    deviance = -2 * np.array(log_likelihoods)
    aic, bic = deviance + 2 * parameters, deviance + math.log(steps) * parameters
    opinions = SecondOpinions(
        int(np.argmin(aic)),
        int(np.argmin(bic)),
        _first_unrejected(deviance.tolist(), parameters.tolist()),
        _first_unrejected(deviance.tolist(), link_parameters),
        int(np.argmax(log_evidence)),
        _sharpest_drop(fluctuations),
    )
    return opinions, aic.tolist(), bic.tolist()


def _first_unrejected(deviance: Sequence[float], parameters: Sequence[float]) -> int:
    """The smallest order that the likelihood-ratio test keeps against every higher one.

    The observed links can leave a higher order with no more parameters; it then counts as having one more.
    """
    return next(
        order
        for order in range(len(deviance))
        if all(
            chi_square_tail(deviance[order] - deviance[k], max(parameters[k] - parameters[order], 1)) > SIGNIFICANCE
            for k in range(order + 1, len(deviance))
        )
    )


def link_parameters(links: Links, states: int, max_order: int) -> list[float]:
    """For each order, its free parameters when histories and next steps may follow these links only."""
    choices = np.maximum(np.bincount(links.state, minlength=states + 1) - 1, 0)
    histories: Floats = np.ones(states + 1)  # by last state
    parameters = [float(states)]
    for _ in range(max_order):
        parameters.append(float((histories * choices).sum()))
        histories = sums_by(links.next, histories[links.state], states + 1)
        histories[RESET] = 1
    return parameters


def log_evidence(n: Ints, support: Ints, states: int) -> float:
    """ln P(data) when each context's distribution over the states and the reset is drawn from Dirichlet(1)."""
    return _log_rising(1, n) - _log_rising(states + 1, support)


def _log_rising(base: int, n: Ints) -> float:
    """Σ ln(base · (base + 1) ⋯ (base + n − 1))"""
    small = float(_log_rising_table(base).take(n, mode="clip").sum())
    return small + math.fsum(math.lgamma(base + size) - math.lgamma(base) for size in n[n >= TABULATED].tolist())


@lru_cache(maxsize=4)
def _log_rising_table(base: int) -> Floats:
    """For each n below TABULATED, and then 0 for all the others."""
    return np.concatenate([[0.0], np.cumsum(np.log(base + np.arange(TABULATED - 1))), [0.0]])


class Fluctuations:
    """Peres and Shields's fluctuation at each order below the top, over the blocks added so far.

    D_k = max |n(v,x) − n(v)·P(x|s)| over histories v that extend a k-history s. No cell of v is off by more than n(v),
    so what earlier blocks found rules out nearly all contexts of later ones. Threads may share it: the maximum is the
    same whichever bound each of them happens to see.
    """

    def __init__(self, successors: Ints, max_order: int) -> None:
        """`successors` has the whole log's steps to each state, since a block's own order 0 is only a part."""
        states, root = np.arange(len(successors)), np.zeros(1, np.int64)
        self._order_zero = Level(root, root, np.zeros_like(states), states, successors, states)
        self._found: list[list[float]] = [[0.0] for _ in range(max_order)]

    def largest(self) -> list[float]:
        return [max(found) for found in self._found]

    def add(self, tree: ContextTree) -> None:
        levels = [self._order_zero, *tree.levels[1:]]
        for order, found in enumerate(self._found):
            largest = known = max(found)
            for longer in range(order + 1, len(levels)):
                contexts = np.flatnonzero(levels[longer].support > largest)
                if not len(contexts):
                    break
                largest = _largest(levels[order : longer + 1], contexts, largest, order)
            if largest > known:
                found.append(largest)


def _largest(levels: Sequence[Level], contexts: Ints, largest: float, order: int) -> float:
    """Raises `largest` to the largest fluctuation of these contexts of the last level against the first level."""
    base, level = levels[0], levels[-1]
    owner, seen = find_all(level.context, contexts)
    support, shorter, suffix = level.support[contexts], seen, contexts
    for step in levels[:0:-1]:
        shorter, suffix = step.shorter[shorter], step.parent[suffix]
    if not order:
        shorter = level.next[seen]
    scale = support / base.support[suffix]
    expected = scale[owner] * base.n[shorter]
    largest = max(largest, float(np.abs(level.n[seen] - expected).max()))

    # A state that never follows v is off by all that is expected of it. If v has t successors that are expected
    # more often than the largest fluctuation, only the suffix's t + 1 commonest can hide such a state.
    large = np.flatnonzero(expected > largest)
    asker, option = _commonest(base, suffix, np.bincount(owner[large], minlength=len(contexts)) + 1, scale, largest)
    missing = ~np.isin(asker * len(base.n) + option, owner[large] * len(base.n) + shorter[large])
    return float((scale[asker] * base.n[option])[missing].max(initial=largest))


def _commonest(level: Level, contexts: Ints, most: Ints, scale: Floats, above: float) -> tuple[Ints, Ints]:
    """Up to `most` of each context's commonest transitions, of those whose scaled count is `above`."""
    options = np.flatnonzero(level.n * scale.max() > above)
    options = options[sort_order([level.context[options], level.n.max() - level.n[options]])]
    asker, option = find_all(level.context[options], contexts, most)
    kept = scale[asker] * level.n[options[option]] > above
    return asker[kept], options[option[kept]]


def _sharpest_drop(fluctuations: Sequence[float]) -> int | None:
    """The k with the largest D_(k−1)/D_k. It needs D_1, and so counts of order 2."""
    if len(fluctuations) < 2:
        return None
    sizes = np.maximum(fluctuations, 1e-6)  # rounding aside, a deterministic chain's are 0
    return int(np.argmax(sizes[:-1] / sizes[1:])) + 1
