"""The next-state distributions of a model: sparse probabilities, a back-off weight and a parent."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, find, pair_keys
from trailchain.engine.models.contexts import NONE

MOST_GENERATIONS = 64


class BackOff(NamedTuple):
    """One round of a search: the rows whose state was listed, and where; the others, and what lacked it."""

    listed: Ints
    transition: Ints
    unlisted: Ints
    lacking: Ints


@dataclass(frozen=True)
class Distributions:
    """A table of distributions, each listing some transitions and leaving the other states to its parent.

    `parent`, `backoff` and `support` have an entry for each distribution; the rest, one for each transition.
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
    shorter: Ints  # the parent's transition to the same state, or NONE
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

    def inherited(self, rows: slice) -> Floats:
        """For these transitions, the probability of their state under the parent."""
        return np.where(self.shorter[rows] == NONE, 1 / self.width, self.probability[self.shorter[rows]])

    def back_off(self, distribution: Ints, following: Ints) -> Iterator[BackOff]:
        """Looks for each next state in its distribution, then in the parent, until it is listed or none is left."""
        rows = np.arange(len(following))
        while len(rows):
            transition, found = find(self.keys, pair_keys(distribution, following[rows], self.width))
            listed, unlisted = np.flatnonzero(found), np.flatnonzero(~found)
            step = BackOff(rows[listed], transition[listed], rows[unlisted], distribution[unlisted])
            yield step
            parent = self.parent[step.lacking]
            rows, distribution = step.unlisted[parent != NONE], parent[parent != NONE]

    def probabilities(self, distribution: Ints, following: Ints) -> Floats:
        """The probability of each next state under the distribution beside it."""
        probability = np.full(len(following), 1 / self.width)
        for step in reversed(list(self.back_off(distribution, following))):
            probability[step.listed] = self.probability[step.transition]
            probability[step.unlisted] *= self.backoff[step.lacking]
        return probability
