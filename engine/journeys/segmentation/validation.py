"""Judges mixtures on held-out users, both as they are and with memory added to each segment.

Segments can mimic memory, and memory can mimic segments. So a segment has to earn its place against a model that
already remembers, and memory has to earn its place against one that already knows that users differ.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from trailchain.engine.base.arrays import Bools, Floats, Ints
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.order.mixture import Mixture, context_sums
from trailchain.engine.smoothing.formula import Discount, uniform

DISCOUNT = 0.75
PRIOR_STRENGTHS = (
    256.0,
    64.0,
    16.0,
    4.0,
    1.5,
    0.5,
    0.0,
)  # of the shorter context, in steps for each distinct successor
LEAST_Z = 2.5  # standard errors
FEWEST_BITS = 5  # in all: when users are all alike, the smallest saving has no standard error


@dataclass(frozen=True)
class UserLosses:
    """The bits that each held-out user costs. `order` is the longest history that helped."""

    mixture: Mixture
    first_order: Floats
    with_memory: Floats
    order: int


@dataclass(frozen=True)
class _SplitLevel:
    """One order. Probabilities are only worked out for the transitions that held-out users take."""

    training: csc_array  # [transition, training user]
    held: csr_array  # [held-out user, asked transition]
    context: Ints
    asked: Ints
    shorter: Ints  # of each asked transition, among those asked at the order below
    redundant: Bools


class Validation:
    """One split of the users into `training` and `held` copies. `counts[k]` is users by transitions of order k + 1."""

    def __init__(self, tree: ContextTree, counts: list[csr_array], training: Ints, held: Ints, states: int) -> None:
        self.copies, self.training_copies = held[held > 0], training[training > 0]
        self.training = counts[0][training > 0]
        self.steps = np.asarray(counts[0][held > 0].sum(axis=1))
        self.levels: list[_SplitLevel] = []
        taken = [matrix[training > 0].T for matrix in counts]
        steps = [matrix @ self.training_copies for matrix in taken]
        below = np.arange(len(tree.levels[0].n))
        for order, (level, matrix) in enumerate(zip(tree.levels[1:], counts, strict=True), 1):
            unseen = matrix[held > 0]
            asked = np.flatnonzero(np.bincount(unseen.indices))
            shorter, redundant = np.searchsorted(below, level.shorter[asked]), _redundant(tree, steps, order)[asked]
            self.levels.append(
                _SplitLevel(taken[order - 1], unseen[:, asked], level.context, asked, shorter, redundant)
            )
            below = asked
        visits = np.bincount(tree.levels[1].shorter, steps[0])
        self.order_zero = ((visits + states * uniform(states)) / (visits.sum() + states))[:, None]

    def bits(self, of_user: Floats) -> float:
        """The bits a step, from the bits of each held-out user."""
        return float((self.copies * of_user).sum() / (self.copies * self.steps).sum())

    def error(self, of_user: Floats) -> float:
        """The standard error of `bits`."""
        surplus = of_user - self.bits(of_user) * self.steps
        return math.sqrt((self.copies * surplus**2).sum()) / float((self.copies * self.steps).sum())

    def significant(self, saved: Floats) -> bool:
        return self.bits(saved) > LEAST_Z * self.error(saved) and float((self.copies * saved).sum()) > FEWEST_BITS

    def earns_its_place(self, larger: UserLosses, smaller: UserLosses) -> bool:
        """Whether the larger mixture beats the smaller with memory, or does the work of that memory at no cost."""
        saved = smaller.with_memory - larger.with_memory
        return self.significant(saved) or (
            self.bits(saved) >= 0 and self.significant(smaller.first_order - larger.first_order)
        )

    def score(self, mixture: Mixture) -> UserLosses:
        """The held-out losses of a mixture, at order 1 and with every longer history added."""
        users = mixture.explain(self.training)[1] * self.training_copies[:, None]
        probability, first_order = self._pooled
        if len(mixture) > 1:
            shared = np.repeat(probability, len(mixture), axis=1)
            probability, first_order = self._smoothed(self.levels[0], users, shared, mixture.shares)
        loss, order = first_order, 1
        for length, level in enumerate(self.levels[1:], 2):
            probability, longer = self._smoothed(level, users, probability[level.shorter], mixture.shares)
            loss, order = longer, length if self.significant(loss - longer) else order
        return UserLosses(mixture, first_order, loss, order)

    @cached_property
    def _pooled(self) -> tuple[Floats, Floats]:
        """The first-order probabilities and losses of all users taken together."""
        everyone = self.training_copies[:, None].astype(np.float64)
        level = replace(self.levels[0], redundant=np.zeros_like(self.levels[0].redundant))
        return self._smoothed(level, everyone, self.order_zero[level.shorter], np.ones(1))

    def _smoothed(self, level: _SplitLevel, users: Floats, shorter: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Weakens the prior `shorter` for as long as that helps. Gives the probabilities and each user's loss."""

        def judged(probability: Floats) -> tuple[Floats, Floats]:
            return probability, Mixture(shares, np.log(probability)).explain(level.held)[0] / -math.log(2)

        c = level.training @ users
        # A count under the discount is lost whole, so it stands for only part of a successor.
        n, t = (context_sums(level.context, part)[level.asked] for part in (c, np.minimum(c / DISCOUNT, 1)))
        c, best, helped = c[level.asked], judged(shorter), False
        for strength in PRIOR_STRENGTHS:
            own, weight, _ = Discount(DISCOUNT, max(strength, 1e-3), strength).split(c, n, t)
            own[level.redundant], weight[level.redundant] = 0, 1
            tried = judged(own + weight * shorter)
            if self.bits(best[1] - tried[1]) > 0:
                best, helped = tried, True
            elif helped or strength < PRIOR_STRENGTHS[1]:
                break
        return best


def _redundant(tree: ContextTree, steps: list[Floats], order: int) -> Bools:
    """Marks the transitions whose context can add nothing, so that smoothing them again would pass for a finding.

    Either the shorter context has the same training steps, or it has only one way out. At order 1 the shorter
    context is the same one, of all segments together.
    """
    level, below = tree.levels[order], max(order - 1, 1)
    shorter_context = tree.levels[below].context
    parent = level.parent[level.context] if order > 1 else level.context
    one_way = np.bincount(shorter_context, steps[below - 1] > 0)[parent] == 1
    if order == 1:
        return np.asarray(one_way)
    support = np.bincount(level.context, steps[order - 1])[level.context]
    return np.asarray(one_way | np.isclose(support, np.bincount(shorter_context, steps[below - 1])[parent], 1e-12))
