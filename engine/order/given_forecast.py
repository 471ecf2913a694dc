"""Held-out forecasts of each step by a chain, and by that chain tilted by a column.

A tilt multiplies the chain's probabilities by observed over expected counts in each bin of the column, shrunk toward
1. It needs a number for each bin and link, not for each bin and history, so a small log can afford it at any order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Floats, Groups, Ints, group, run_starts, sort_order, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.smoothing.formula import Discount

FOLDS = 5
END, STAY, ELSEWHERE, FIRST_LINK = range(4)  # a step's outcomes: the links are its state's commonest, in order
FEWEST_OUTCOMES, MOST_OUTCOMES, MOST_PROBABILITIES = 12, 200, 4_000_000
FEWEST_FOR_LINK, FEWEST_FOR_BIN, FEWEST_FOR_FAMILY = 3, 4, 20  # steps
DISCOUNTS = [Discount(d, theta, 0) for d in (0, 0.5, 0.8) for theta in (0.2, 1, 4, 16, 64, 512)]
CAUTIONS = (1, 3, 10, 30, 100)  # multiples of the shrinkage that independent steps would need
OUTSTANDING = 3.0  # standard deviations, past which a family is shrunk by its own spread
WORTHWHILE = 3.0  # nats that a refinement must save: many are tried, and chance gives each a little


@dataclass(frozen=True)
class Steps:
    """Steps and their outcomes. `target[state, outcome]` is the state that a link leads to, or else -1 - outcome."""

    history: tuple[Ints, ...]  # the current state first
    outcome: Ints
    fold: Ints
    weight: Floats
    target: Ints

    @classmethod
    def of(cls, history: Sequence[Ints], following: Ints, fold: Ints, weight: Floats, bin_: Ints) -> "Steps":
        """Tells apart as many of each state's links as the memory allows."""
        state, fold = history[0], fold % FOLDS
        most = np.clip(MOST_PROBABILITIES // len(group(*history, fold, bin_)), FEWEST_OUTCOMES, MOST_OUTCOMES)
        links = group(state, following)
        source, to, n = state[links.first_row], following[links.first_row], sums_by(links.of_row, weight)
        ranked = np.lexsort((-n, source))
        ranked = ranked[((to != RESET) & (to != source) & (n >= FEWEST_FOR_LINK))[ranked]]
        rank = np.arange(len(ranked)) - np.searchsorted(source[ranked], source[ranked]) + FIRST_LINK
        ranked, rank = ranked[rank < most], rank[rank < most]
        outcome = np.select([to == RESET, to == source], [END, STAY], ELSEWHERE)
        outcome[ranked] = rank
        target = np.tile(-1 - np.arange(rank.max(initial=ELSEWHERE) + 1), (state.max() + 1, 1))
        target[source[ranked], rank] = to[ranked]
        return cls(tuple(history), outcome[links.of_row], fold, weight, target)

    @property
    def outcomes(self) -> int:
        return int(self.target.shape[1])

    @cached_property
    def contexts(self) -> list[Groups]:
        """The steps by their context, for each order from 0."""
        levels = [group(np.zeros_like(self.outcome))]
        for state in self.history:
            levels.append(group(levels[-1].of_row, state))
        return levels

    def counts(self, key: Ints, keys: int) -> Floats:
        """[key, outcome]: the steps."""
        return sums_by(key * self.outcomes + self.outcome, self.weight, keys * self.outcomes).reshape(keys, -1)


@dataclass(frozen=True)
class Forecast:
    """The chance of each outcome in each cell, learnt from the other folds. A cell is a context, a fold and a bin."""

    steps: Steps
    order: int
    cells: Groups
    p: Floats

    @cached_property
    def nats(self) -> Floats:
        """What one copy of each step costs."""
        return np.asarray(-np.log(self.p[self.cells.of_row, self.steps.outcome], dtype=np.float64))

    @cached_property
    def loss(self) -> float:
        return float((self.nats * self.steps.weight).sum())

    @cached_property
    def expected(self) -> Floats:
        """[cell, outcome]: the steps."""
        return self.p * sums_by(self.cells.of_row, self.steps.weight).astype(np.float32)[:, None]

    def by_bin(self, bin_: Ints) -> "Forecast":
        """The same forecast, with cells that can be tilted by these bins."""
        cells = group(self.cells.of_row, bin_)
        return replace(self, cells=cells, p=self.p[self.cells.of_row[cells.first_row]])


def chains(steps: Steps) -> list[Forecast]:
    """The forecasts of history alone, from order 1 for as long as a longer history helps."""
    everything = steps.contexts[0]
    possible = (steps.target >= 0) | (np.arange(steps.outcomes) < FIRST_LINK)
    found = [Forecast(steps, 0, everything, np.full((1, steps.outcomes), 1 / steps.outcomes, np.float32))]
    for order, contexts in enumerate(steps.contexts):
        cells = group(contexts.of_row, steps.fold)
        counts = steps.counts(contexts.of_row, len(contexts)).astype(np.float32)[contexts.of_row[cells.first_row]]
        counts -= steps.counts(cells.of_row, len(cells))
        shorter = found[-1].p[found[-1].cells.of_row[cells.first_row]]
        if order == 1:
            shorter = _normalised(shorter * possible[steps.history[0][cells.first_row]])
        found.append(Forecast(steps, order, cells, _smoothed(steps, cells, counts, shorter)))
    return found[2 : 3 + int(np.argmin([forecast.loss for forecast in found[2:]]))]


def _smoothed(steps: Steps, cells: Groups, counts: Floats, shorter: Floats) -> Floats:
    n, t = counts.sum(axis=1), np.count_nonzero(counts, axis=1).astype(np.float32)
    seen = steps.counts(cells.of_row, len(cells))
    cell, outcome = np.nonzero(seen)
    known, weight, prior = (counts[cell, outcome], n[cell], t[cell]), seen[cell, outcome], shorter[cell, outcome]

    def likelihood(discount: Discount) -> float:
        own, backoff, _ = discount.split(*known)
        return float((weight * np.log(own + backoff * prior)).sum())

    own, backoff, _ = max(DISCOUNTS, key=likelihood).split(counts, n[:, None], t[:, None])
    return own + backoff * shorter


def with_column(histories: Sequence[Forecast], bins: Sequence[Ints]) -> Forecast:
    """The best tilt of any of these chains. `bins` are each step's, from the coarsest to the finest.

    A short chain may win: history can matter only because it betrays the column.
    """
    bases = {base.order: base.by_bin(bins[-1]) for base in (*histories[:2], histories[-1])}
    found = (forecast for base in bases.values() for forecast in _tilts(base, bins))
    return min(found, key=lambda forecast: forecast.loss)


def _tilts(base: Forecast, bins: Sequence[Ints]) -> Iterator[Forecast]:
    """With and without an effect that all states share; then by state, and by longer histories while that helps."""

    def refined(forecast: Forecast, order: int) -> Forecast:
        for coarse, fine in zip([np.zeros_like(bins[0]), *bins], bins, strict=False):
            forecast = _tilted(forecast, order, coarse, fine)
        return forecast

    shared = refined(base, 0)
    for forecast in [base] if shared is base else [base, shared]:
        for order in range(1, base.order + 1):
            forecast, last = refined(forecast, order), forecast
            if forecast is last and order > 1:
                break
        yield forecast


def _tilted(base: Forecast, order: int, coarse: Ints, fine: Ints) -> Forecast:
    """Tells apart the `fine` bins within each family: the steps with one context of this order and `coarse` bin."""
    steps, first = base.steps, base.cells.first_row
    size, state = sums_by(base.cells.of_row, steps.weight), steps.history[0][first]
    key, family = _keys(group(steps.contexts[order].of_row[first], coarse[first]).of_row, fine[first], size)
    if len(family) < 2:
        return base
    # An effect that states share is on where a link leads, and not on its rank.
    column = np.arange(steps.outcomes)[None] if order else _shared_columns(steps)[state]
    width = int(column.max()) + 1
    place = (key * FOLDS + steps.fold[first])[:, None] * width + column
    shape = len(family), FOLDS, width
    taken = place[base.cells.of_row, steps.outcome]
    seen = sums_by(taken, steps.weight, int(np.prod(shape))).reshape(shape)
    expected = sums_by(place.ravel(), base.expected.ravel(), seen.size).reshape(shape)
    observed, expected, shrinkage = _evidence(family, *(x.sum(axis=1, keepdims=True) - x for x in (seen, expected)))

    best, most = base, WORTHWHILE
    for caution in CAUTIONS:
        ratio = ((observed + caution * shrinkage) / (expected + caution * shrinkage)).astype(np.float32)
        p = ratio.ravel()[place] * base.p
        saved = (seen * np.log(ratio)).sum() - (size * np.log(p.sum(axis=1), dtype=np.float64)).sum()
        if saved > most:
            best, most = replace(base, p=_normalised(p)), saved
        elif best is not base or not (ratio != 1).any():
            break
    return best


def _keys(family: Ints, bin_: Ints, size: Floats) -> tuple[Ints, Ints]:
    """A key for each cell, and the family of each key.

    Rare bins and small families share one key, which nothing tilts: that a bin is rare depends on held-out steps too.
    """
    pairs = group(family, bin_).of_row
    large = (sums_by(family, size)[family] >= FEWEST_FOR_FAMILY) & (sums_by(pairs, size)[pairs] >= FEWEST_FOR_BIN)
    family = (family + 1) * large
    keys = group(family, bin_ * large)
    return keys.of_row, family[keys.first_row]


def _shared_columns(steps: Steps) -> Ints:
    """[state, outcome]: a number for the end, for staying and for each of the commonest targets."""
    linked = steps.target[steps.history[0], steps.outcome]
    visits = sums_by(linked[linked > 0], steps.weight[linked > 0], int(steps.target.max(initial=0)) + 1)
    commonest = np.argsort(-visits, kind="stable")[:MOST_OUTCOMES]
    number = np.full(len(visits), ELSEWHERE)
    number[commonest] = FIRST_LINK + np.arange(len(commonest))
    return np.where(steps.target < 0, np.minimum(-1 - steps.target, ELSEWHERE), number[steps.target.clip(0)])


def _evidence(family: Ints, observed: Floats, expected: Floats) -> tuple[Floats, Floats, Floats]:
    """Observed and expected counts by [key, fold, outcome], and the prior count that shrinks their ratio.

    The prior is a gamma whose spread comes from the counts' own: a family's if it stands out, and else all the others'.
    """
    starts = np.flatnonzero(run_starts(family))
    own = np.cumsum(run_starts(family)) - 1
    totals = np.add.reduceat(observed, starts)[own]
    # A family's totals are history's business, so the column only shares them out.
    share = expected / (np.add.reduceat(expected, starts)[own] + 1e-12)
    expected = totals * share
    freedom = (1 - share) * (1 - expected / (expected.sum(axis=2, keepdims=True) + 1e-12))
    variance, scale = expected * freedom, 1 / (expected + 1)
    excess, noise, size = (
        np.add.reduceat(terms.sum(axis=2), starts)
        for terms in (
            ((observed - expected) ** 2 - variance) * scale,
            (2 * variance + freedom) * variance * scale**2,
            expected * variance * scale,
        )
    )
    margin = OUTSTANDING * np.sqrt(noise.clip(0))
    usual = excess <= margin
    pooled = np.minimum(excess, margin).sum(axis=0) / (size.sum(axis=0) + 1e-9)
    spread = np.maximum(np.where(usual, 0, excess / (size + 1e-9)), pooled).clip(1e-9, 4)
    return observed, expected, 1 / spread[own][:, :, None]


def _normalised(p: Floats) -> Floats:
    return np.asarray(p / p.sum(axis=1, keepdims=True))


def shuffled_within_history(steps: Steps, order: int, random: np.random.Generator) -> Ints:
    """For each step another with the same history, or with as much of it as a few steps share."""
    stratum, depth = steps.contexts[1].of_row, np.ones_like(steps.outcome)
    for contexts in steps.contexts[2 : order + 1]:
        shared = np.bincount(contexts.of_row)[contexts.of_row] >= FEWEST_FOR_BIN
        stratum, depth = np.where(shared, contexts.of_row, stratum), depth + shared
    dealt = sort_order([depth, stratum, random.permutation(len(depth))])
    starts = np.flatnonzero(run_starts(depth[dealt], stratum[dealt]))
    following = np.arange(1, len(dealt) + 1)
    following[np.append(starts[1:], len(dealt)) - 1] = starts
    other = np.empty_like(dealt)
    other[dealt] = dealt[following]
    return other
