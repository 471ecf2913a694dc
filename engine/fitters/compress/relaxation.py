"""A lower bound on the value of a set joined with any partner from a family.

Let A be the set's counts, T the partner's, and R a reference that stands in for a typical A. Then

    cost(A + T) = cost(R + T) + Σ over columns of ±[φ(A + T) − φ(R + T)],   φ(x) = x·ln x.

The first term is computed exactly, once for each partner. Each term of the sum is nearly straight in T, and
either convex or concave throughout, so its tangent or its chord lies just under it. That leaves a function that
is linear in the partner's members, whose least value is a fractional knapsack.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, x_log_x
from trailchain.engine.fitters.compress.deadline import Deadline
from trailchain.engine.fitters.compress.sets import Family, cost, signs, unpack

BATCH = 1024
SAMPLE = 256
REFERENCE_SHARE = 0.7  # of the mean: tangents are tighter than chords, and need A ≥ R


class Relaxation:
    def __init__(self, family: Family, partners: Family, deadline: Deadline) -> None:
        self._partners = partners
        self._deadline = deadline
        self._sample = partners.sample(SAMPLE)
        self._reference = REFERENCE_SHARE * family.sample(SAMPLE).pooled.mean(axis=0)
        self._signs = signs(len(self._reference))
        shared = np.array([np.bitwise_and.reduce(partners.masks), np.bitwise_or.reduce(partners.masks)])
        self._always, self._ever = unpack(shared, len(partners.contexts))
        self._low, self._high = self._always @ partners.contexts.counts, self._ever @ partners.contexts.counts
        self._low[-1], self._high[-1] = partners.weights.min(), partners.weights.max()
        self._high += 1e-3  # keeps chords and logarithms well defined in empty columns
        self._typical = self._sample.pooled.mean(axis=0) + 1e-6

    def pairs_below(self, sets: Family, partners: Family, threshold: float) -> Iterator[tuple[Floats, Floats]]:
        """The members of the pairs that the bound cannot rule out, a batch at a time."""
        constant, slopes = self._lines(sets)
        lines = np.vstack([slopes.T, constant, np.ones(len(sets))])
        for chunk in partners.chunks(self._deadline):
            terms = np.column_stack([chunk.members, np.ones(len(chunk)), self._with_reference(chunk)])
            open_pairs = np.flatnonzero(terms @ lines < threshold)
            for start in range(0, len(open_pairs), BATCH):
                self._deadline.check()
                partner, own = np.divmod(open_pairs[start : start + BATCH], len(sets))
                yield sets.members[own], chunk.members[partner]

    def may_reach(self, sets: Family, threshold: float) -> Bools:
        """False for the sets that no partner can bring under the threshold."""
        constant, slopes = self._lines(sets)
        plane_constant, plane_slopes = self._plane
        room = threshold - constant - plane_constant
        slopes += plane_slopes
        hopeful: Bools = np.minimum(slopes, 0) @ self._ever < room
        hopeful[hopeful] = self._knapsack(slopes[hopeful]) < room[hopeful]
        return hopeful

    def _with_reference(self, partners: Family) -> Floats:
        return cost(partners.pooled + self._reference) - partners.duals

    @cached_property
    def _plane(self) -> tuple[float, Floats]:
        """A linear function of the members that lies under `_with_reference` at every partner."""
        members, values = self._sample.members, self._with_reference(self._sample)
        centred = members - members.mean(axis=0)
        slopes = np.linalg.solve(centred.T @ centred + 1e-6 * np.eye(members.shape[1]), centred.T @ values)
        chunks = self._partners.chunks(self._deadline)
        return min(float((self._with_reference(chunk) - chunk.members @ slopes).min()) for chunk in chunks), slopes

    def _lines(self, sets: Family) -> tuple[Floats, Floats]:
        """For each set, a constant and a slope for each of the partners' contexts."""
        # A column's term is 0 where A = R, so clipping at R separates the convex terms from the concave ones.
        convex, concave = np.maximum(sets.pooled, self._reference), np.minimum(sets.pooled, self._reference)
        convex[:, -1], concave[:, -1] = concave[:, -1].copy(), convex[:, -1].copy()
        constant, slopes = self._tangents_and_chords(convex, concave)
        reference_constant, reference_slopes = self._reference_lines
        return constant - reference_constant - sets.duals, slopes - reference_slopes

    @cached_property
    def _reference_lines(self) -> tuple[Floats, Floats]:
        return self._tangents_and_chords(self._reference[None], self._reference[None])

    def _tangents_and_chords(self, touched: Floats, spanned: Floats) -> tuple[Floats, Floats]:
        """Sums ± the tangent of φ(touched + T) and the chord of φ(spanned + T), less what cancels against R's."""
        tangents = np.log(touched + self._typical)
        at_low = x_log_x(spanned + self._low)
        rise = x_log_x(spanned + self._high) - at_low
        run = self._signs / (self._high - self._low)
        counts = self._partners.contexts.counts
        constant = (touched * tangents + at_low) @ self._signs - rise @ (run * self._low)
        return constant, tangents @ (counts * self._signs).T + rise @ (counts * run).T

    def _knapsack(self, slopes: Floats) -> Floats:
        """A bound on each row's sum over a partner's members, from a price on the partner's weight."""
        free = self._ever & ~self._always
        weights = self._partners.contexts.counts[:, -1]
        fixed_weight = weights @ self._always
        low, high = self._low[-1] - fixed_weight, self._high[-1] - fixed_weight
        fixed: Floats = slopes @ self._always
        slopes, weights = slopes[:, free], weights[free]
        if not free.any():
            return fixed
        ratios = slopes / weights
        order = np.argsort(ratios, axis=1)
        filled = weights[order].cumsum(axis=1)
        rows = np.arange(len(slopes))
        lightest, heaviest = (ratios[rows, order[rows, (filled[:, :-1] < limit).sum(axis=1)]] for limit in (low, high))
        price = np.clip(0.0, lightest, heaviest)
        fixed += np.minimum(slopes - price[:, None] * weights, 0).sum(axis=1) + np.minimum(price * low, price * high)
        return fixed
