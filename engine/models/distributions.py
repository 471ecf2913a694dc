"""The next-state distributions of a model: sparse probabilities, a back-off weight and a parent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.arrays import Floats, Ints
from trailchain.engine.models.contexts import NONE, find, pair_keys

MOST_GENERATIONS = 64


@dataclass(frozen=True)
class Distributions:
    """`parent`, `backoff` and `support` have an entry for each distribution; the rest, one for each transition.

    Transitions are sorted by (distribution, next), and `n` is their raw count. A state with no transition has
    `backoff` times its probability under `parent`, an earlier distribution that lists every state that this one
    lists. A parent of NONE is uniform over the `width` slots: the reset state, the known states, and last of all one
    for states never seen.
    """

    parent: Ints
    backoff: Floats
    support: Ints
    distribution: Ints
    next: Ints
    n: Ints
    probability: Floats
    width: int

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def starts(self) -> Ints:
        """Each distribution's first transition, and then the number of transitions."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.distribution, minlength=len(self)))])

    @cached_property
    def keys(self) -> Ints:
        return pair_keys(self.distribution, self.next, self.width)

    @cached_property
    def generations(self) -> list[Ints]:
        """The distributions with no parent, then their children, and so on."""
        generations: list[Ints] = []
        latest = np.arange(len(self) + 1) == len(self)  # the spare place is NONE's
        while len(children := np.flatnonzero(latest[self.parent])):
            if len(generations) == MOST_GENERATIONS:
                raise ValueError("its distributions back off too many times")
            generations.append(children)
            latest[:] = False
            latest[children] = True
        return generations

    @cached_property
    def inherited(self) -> Floats:
        """For each transition, the probability of its state under the parent."""
        parent = self.parent[self.distribution]
        transition, found = find(self.keys, pair_keys(parent, self.next, self.width))
        if not (found | (parent == NONE)).all():
            raise ValueError("a distribution lists a state that its parent does not")
        return np.where(found, self.probability[transition], 1 / self.width)

    def probabilities(self, distribution: Ints, following: Ints) -> Floats:
        """The probability of each next state under the distribution beside it."""
        result = np.ones(len(following))
        rows = np.arange(len(following))
        while len(rows):
            uniform = distribution == NONE
            result[rows[uniform]] /= self.width
            rows, distribution = rows[~uniform], distribution[~uniform]
            transition, found = find(self.keys, pair_keys(distribution, following[rows], self.width))
            result[rows[found]] *= self.probability[transition[found]]
            rows, distribution = rows[~found], distribution[~found]
            result[rows] *= self.backoff[distribution]
            distribution = self.parent[distribution]
        return result
