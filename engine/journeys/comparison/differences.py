"""Tests whether one cohort takes each transition more or less often than the rest do.

A share is a ratio of sums over units, and a unit may have steps on both sides. Two tests must agree. The jackknife
drops one unit at a time, so a difference that rests on one unit fails it. The other asks what shuffling units between
the sides would give, so a side that never took a rare transition is not mistaken for one that is sure not to.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, sums_by
from trailchain.engine.counts.tree import Level
from trailchain.engine.journeys.comparison.cohorts import Cohorts
from trailchain.engine.journeys.members import winsorised_weights

FEWEST_UNITS = 5  # that take a transition, and that visit its context on each side
NOTHING = 1e-12


@dataclass(frozen=True)
class Differences:
    """The transitions of one level that could be tested. `steps` are the cohort's, out of the context."""

    transition: Ints
    steps: Floats
    share: Floats
    baseline: Floats
    margin: Floats  # of the difference, at 95%
    distance: Floats  # total variation, of the context
    z: Floats
    p_value: Floats


@dataclass(frozen=True)
class _Residuals:
    """Each unit's c − share·n on one side. `c` is by cell, `share` by transition and `n` by visit."""

    c: Floats
    share: Floats
    n: Floats


class LevelSteps:
    """One level's steps by visit, which is a (context, unit), and by cell, which is a (transition, unit)."""

    def __init__(self, cohorts: Cohorts, level: Level, transition: Ints, unit: Ints) -> None:
        self.cohorts, self.level = cohorts, level
        self.cells = group(transition, unit)
        first = self.cells.first_row
        self.transition, copies = transition[first], cohorts.copies[first]
        visits = group(level.context[self.transition], unit[first])
        self.visit = visits.of_row
        self.context, steps = level.context[self.transition[visits.first_row]], self.cells.total(cohorts.rows.n)
        self.weight = winsorised_weights(self.context, visits.total(steps), copies[visits.first_row])
        # Inflated weights mean fewer copies of a trail, or fewer steps in a fold.
        inflation, ones = cohorts.inflation[cohorts.cohort], np.ones(len(unit))
        by_copies, by_steps = (inflation, ones) if cohorts.unit == "trail" else (ones, inflation)
        self.row_steps, self.cell_copies = cohorts.rows.n / by_steps, copies / by_copies[first]
        self.copies = self.cell_copies[visits.first_row]

    def differences(self, cohort: int, wanted: Bools, bias: Floats) -> Differences:
        """Tests a cohort against all the others, in the contexts that `wanted` marks, for more than each's `bias`."""
        inside = self.cohorts.cohort == cohort
        own, rest = _Side(self, inside), _Side(self, ~inside)
        context, difference = self.level.context, own.share - rest.share
        units = np.minimum(own.effective_units, rest.effective_units)[context]
        pooled = _ratio(own.taken + rest.taken, (own.steps + rest.steps)[context])
        takers = self.by_transition(np.ones(len(self.transition)))
        tested = np.flatnonzero(wanted[context] & (np.minimum(units, takers) >= FEWEST_UNITS) & (pooled < 1 - NOTHING))

        jackknife = self._squared_gaps(own.jackknife, rest.jackknife)
        both = _ratio(np.ones(self.level.contexts), own.steps * rest.steps)[context]
        by_steps = pooled * (1 - pooled) * (own.steps + rest.steps)[context] * both
        if self.cohorts.unit in ("user", "trail"):
            shuffled = self._squared_gaps(_Residuals(own.c, pooled, own.n), _Residuals(rest.c, pooled, rest.n)) * both
        else:  # ten folds are too few to shuffle
            shuffled = by_steps
        if self.cohorts.unit == "trail fold":  # dealing copies of a trail round the folds hides their variance
            jackknife = jackknife + by_steps

        size, freedom = np.abs(difference[tested]) - bias[context[tested]], units[tested] - 1
        size[size < NOTHING] = 0
        errors = np.sqrt(np.maximum([jackknife[tested], shuffled[tested]], NOTHING**2))
        margin = np.maximum(stdtrit(freedom, 0.975) * errors[0], np.where(errors[0] <= 1e-8, 1.96 * errors[1], 0))
        return Differences(
            tested,
            own.raw_steps[context[tested]] * self.cohorts.inflation[cohort],
            own.share[tested],
            rest.share[tested],
            margin + bias[context[tested]],
            np.bincount(context, np.abs(difference))[context[tested]] / 2,
            size / errors.max(axis=0),
            2 * np.maximum(stdtr(freedom, -size / errors[0]), ndtr(-size / errors[1])),
        )

    def by_context(self, of_visit: Floats) -> Floats:
        return sums_by(self.context, self.copies * of_visit, self.level.contexts)

    def by_transition(self, of_cell: Floats) -> Floats:
        return sums_by(self.transition, self.cell_copies * of_cell, len(self.level.n))

    def _squared_gaps(self, own: _Residuals, rest: _Residuals) -> Floats:
        """For each transition, the sum over units of (own residual − rest's residual)²."""

        def expected_products(a: _Residuals, b: _Residuals) -> Floats:
            return a.share * b.share * self.by_context(a.n * b.n)[self.level.context]

        # Most units have no cell, so sum as if every c were 0 and then correct for the cells that exist.
        if_unseen = expected_products(own, own) - 2 * expected_products(own, rest) + expected_products(rest, rest)
        expected = own.share[self.transition] * own.n[self.visit] - rest.share[self.transition] * rest.n[self.visit]
        seen = own.c - rest.c
        return if_unseen + self.by_transition(seen * (seen - 2 * expected))


class _Side:
    """The winsorised steps of one side of a comparison.

    `c` is by cell and `n` by visit, for one copy. `steps` is by context, and `taken` and `share` by transition.
    """

    def __init__(self, tally: LevelSteps, rows: Bools) -> None:
        c = np.bincount(tally.cells.of_row, tally.row_steps * rows)
        n = sums_by(tally.visit, c)
        self.raw_steps = tally.by_context(n)
        self.c, self.n = c * tally.weight[tally.visit], n * tally.weight
        self.steps, self.taken = tally.by_context(self.n), tally.by_transition(self.c)
        self.share = _ratio(self.taken, self.steps[tally.level.context])
        self.effective_units = _ratio(self.steps**2, tally.by_context(self.n**2))
        leverage = _ratio(np.ones(len(n)), self.steps[tally.context] - self.n)
        self.jackknife = _Residuals(leverage[tally.visit] * self.c, self.share, leverage * self.n)


def _ratio(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.divide(a, b, out=np.zeros(len(a)), where=b > NOTHING))
