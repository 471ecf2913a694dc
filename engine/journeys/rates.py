"""Rates of success and their differences, where one unit, a user, may have many tries.

How much the units' own rates vary gives the number of independent tries that the data is worth. The intervals are then
Wilson's for a rate and Newcombe's for a difference, which hold up when successes are few.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by

Z = 1.959964  # for 95%
ENOUGH_OF_EACH = 30  # successes and failures, to believe that units vary less than independent tries would
TINY = 1e-12


def products(index: Ints, size: int, copies: Floats, left: Floats, right: Floats) -> Floats:
    """For each index, the sum over units of the outer product of two (tries, successes)."""
    cells = [sums_by(index, copies * a * b, size) for a in left.T for b in right.T]
    return np.stack(cells, axis=-1).reshape(size, 2, 2)


@dataclass(frozen=True)
class Rates:
    """Many rates. `sums` holds each one's (tries, successes), and `squares` their `products` with themselves.

    Weights that were scaled up count each try `inflation` times.
    """

    sums: Floats
    squares: Floats
    inflation: float = 1

    @classmethod
    def of(cls, index: Ints, size: int, copies: Floats, units: Floats, inflation: float = 1) -> "Rates":
        """From a row of (tries, successes) for every `copies` units alike, and the rate that each belongs to."""
        sums = np.stack([sums_by(index, copies * column, size) for column in units.T], axis=-1)
        return cls(sums, products(index, size, copies, units, units), inflation)

    def __getitem__(self, rows: Ints) -> "Rates":
        return Rates(self.sums[rows], self.squares[rows], self.inflation)

    def without(self, part: "Rates", shared: Floats) -> "Rates":
        """These tries less some of them. `shared` is the `products` of that part with these."""
        squares = self.squares - shared - shared.swapaxes(1, 2) + part.squares
        return Rates(self.sums - part.sums, squares, self.inflation)

    @property
    def tries(self) -> Floats:
        return self.sums[:, 0]

    @cached_property
    def rate(self) -> Floats:
        return np.asarray(self.sums[:, 1] / np.maximum(self.tries, TINY))

    def covariation(self, other: "Rates", shared: Floats) -> Floats:
        """The sum over units of their two surpluses of successes, multiplied."""
        ours, theirs = (np.stack([-rates.rate, np.ones(len(rates.rate))], axis=-1) for rates in (self, other))
        return np.asarray(np.einsum("ri,rij,rj->r", ours, shared, theirs))

    @cached_property
    def worth(self) -> Floats:
        """The number of independent tries that would tell as much."""
        tries, successes = np.maximum(self.tries, TINY), self.sums[:, 1]
        rarer, alike = np.minimum(successes, tries - successes), np.maximum(self.squares[:, 0, 0] / tries, 1)
        spread = self.covariation(self, self.squares) / np.maximum(successes * (1 - self.rate), TINY)
        # With no success or no failure, nothing shows that a unit's tries differ at all.
        effect = np.where(rarer < 0.5, alike, np.maximum(spread, np.where(rarer < ENOUGH_OF_EACH, 1, 0.25)))
        # The spread of a few units is itself uncertain, which Student's t allows for.
        freedom = np.maximum(tries / alike - 1, 1)
        student = freedom * np.expm1(Z**2 / (freedom - 0.5)) / Z**2
        effect = np.where(alike > 1, np.minimum(effect * student, np.maximum(effect, alike)), 1)
        return np.asarray(tries / effect / self.inflation)

    @cached_property
    def interval(self) -> tuple[Floats, Floats]:
        n, rate = self.worth, self.rate
        middle, half = (n * rate + Z**2 / 2) / (n + Z**2), Z * np.sqrt(n * rate * (1 - rate) + Z**2 / 4) / (n + Z**2)
        return np.clip(middle - half, 0, rate), np.clip(middle + half, rate, 1)


@dataclass(frozen=True)
class Contrast:
    """Rates less their baselines, with 95% intervals. `z` is signed, and tests for no difference."""

    difference: Floats
    low: Floats
    high: Floats
    z: Floats

    @classmethod
    def of(cls, own: Rates, baseline: Rates, shared: Floats) -> "Contrast":
        """`shared` is the `products` of the two, over the units that have tries in both."""
        spreads = own.covariation(own, own.squares) * baseline.covariation(baseline, baseline.squares)
        link = np.clip(own.covariation(baseline, shared) / np.sqrt(np.maximum(spreads, 1)), -1, 0.9)

        def joint(a: Floats, b: Floats) -> Floats:
            return np.asarray(np.sqrt(a**2 + b**2 - 2 * link * a * b))

        (low, high), (base_low, base_high) = own.interval, baseline.interval
        difference = own.rate - baseline.rate
        errors = own.worth**-0.5, baseline.worth**-0.5
        return cls(
            difference,
            difference - joint(own.rate - low, base_high - baseline.rate),
            difference + joint(high - own.rate, baseline.rate - base_low),
            z_score(own.rate, own.worth, baseline.rate, baseline.worth) * np.hypot(*errors) / joint(*errors),
        )


def z_score(rate: Floats, n: Floats, baseline: Floats, m: Floats) -> Floats:
    """The more cautious of Pearson's test and the likelihood ratio, after Yates's correction.

    Where successes are rare, the first overstates a surplus of them and the second a lack.
    """
    pooled = (rate * n + baseline * m) / (n + m)
    surplus = np.sign(rate - pooled) * np.maximum(np.abs(rate - pooled) * n - 0.5, 0)
    pearson = surplus**2 * (n + m) / np.maximum(n * m * pooled * (1 - pooled), TINY)

    def fit(share: Floats, size: Floats) -> Floats:
        share = np.clip(share, TINY, 1 - TINY)
        return np.asarray(size * (share * np.log(share) + (1 - share) * np.log1p(-share)))

    ratio = 2 * (fit(pooled + surplus / n, n) + fit(pooled - surplus / m, m) - fit(pooled, n + m))
    return np.asarray(np.sign(surplus) * np.sqrt(np.clip(ratio, 0, pearson)))


def p_values(z: Floats) -> Floats:
    return np.array([math.erfc(size) for size in (np.abs(z) / math.sqrt(2)).tolist()])
