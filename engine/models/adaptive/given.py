"""What a given column says of the next state: how often each followed under each of its bins."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailchain.engine.base.arrays import Floats, Ints, pair_keys
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.adaptive.features import AT, NAMED, Features, Situation
from trailchain.engine.models.adaptive.pairs import PairCounts, added_up
from trailchain.engine.order.given_bins import DWELL, MISSING, OTHER, Bins

SHARED = [AT[name] for name in ("end", "visited", "current", "previous")]  # features that the column may act on
PLACE = 6  # the first features of a step, which say how far along its trail it is
PRIORS = np.array([1, 10], np.float32)[:, None, None]  # counts that pull a ratio toward 1


def bins_before(bins: Bins, values: NDArray[Any], states: Ints) -> Ints:
    """For each step, the bin of its current event. A trail's first step has none."""
    return np.roll(np.where(states == RESET, MISSING, bins.bins_of(values)), 1)


def bin_after(bins: Bins, values: Mapping[str, Any], events: int) -> Ints | None:
    """What `bins_before` gives the step after this many events, or None if its value was not given."""
    if events <= (bins.column == DWELL):
        return np.array([MISSING])
    if bins.column not in values:
        return None
    bin_ = bins.bin_of(value := values[bins.column])
    if bins.column == DWELL and bin_ == OTHER and bins.edges:
        raise TrailchainError(f"--given dwell is a number of seconds, not {value!r:.80}.")
    return np.array([bin_])


def without_column(x: NDArray[Any], steps: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The part of a column's features that does not come from the column."""
    return x[2 * len(PRIORS) :], steps[:PLACE]


@dataclass(frozen=True)
class GivenCounts:
    """Steps by (current state, bin) and next state. One more of each of the three stands for "any"."""

    bins: Bins
    pairs: PairCounts

    @classmethod
    def of(cls, bins: Bins, states: Ints, bin_: Ints, weight: Ints, width: int) -> "GivenCounts":
        """The counts of some trails. Steps of weight 0 are left out."""
        kept, rows, size = np.flatnonzero(weight), *cls.shape(bins, width)
        cell = pair_keys(pair_keys(states[kept - 1], bin_[kept], len(bins) + 1), states[kept], size)
        key, n = added_up(cell, weight[kept], rows * size)
        for stride, span in [(1, size), (size, len(bins) + 1), (size * (len(bins) + 1), size)]:
            to_any = key + (span - 1 - key // stride % span) * stride
            more_keys, more = added_up(to_any, n.astype(np.int64), rows * size)
            key, n = np.concatenate([key, more_keys]), np.concatenate([n, more])
        return cls(bins, PairCounts.of(key // size, key % size, n, rows, size))

    @staticmethod
    def shape(bins: Bins, width: int) -> tuple[int, int]:
        return (width + 1) * (len(bins) + 1), width + 1

    @cached_property
    def _named(self) -> Ints:
        """The bins that the network can tell by name: the commonest values, and the ranges."""
        first_range = self.bins.first_range
        return np.array([*range(min(first_range, NAMED)), *range(first_range, len(self.bins))])[:, None]

    def features(self, situation: Situation, others: Features, bin_: Ints, f: Floats) -> Features:
        """How much likelier each candidate was under the bin: after this state, and after any.

        The last two say what older history and the `f` so far have added, which the column may explain better.
        """
        known, bins, anything = situation.candidates.known, len(self.bins), self.pairs.width - 1
        rows = np.empty((4, len(bin_)), np.intp)
        rows[:2], rows[2:] = situation.companions[1] * (bins + 1), anything * (bins + 1)
        rows[::2] += bin_
        rows[1::2] += bins
        states = np.full((len(known) + 1, len(bin_)), anything)
        states[:-1] = known
        n = np.expm1(self.pairs.look_up(rows, states)[0])
        observed, expected = n[::2, :-1], n[1::2, :-1] * (n[::2, -1:] / np.maximum(n[1::2, -1:], 1))
        ratios = np.log((observed[:, None] + PRIORS) / (expected[:, None] + PRIORS)).reshape(-1, *known.shape)
        surplus = others.candidates[AT["chance"]] - others.candidates[AT["link"]]
        steps = [others.steps[:PLACE], bin_ == self._named]
        x = np.concatenate([ratios, others.candidates[SHARED], surplus[None], f[None]])
        return Features(x, np.concatenate(steps, dtype=np.float32))
