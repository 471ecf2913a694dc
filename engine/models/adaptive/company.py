"""The company that states keep: how often two are near each other in a trail, and a few habits of each state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, join_columns, pair_keys, run_starts, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.adaptive.pairs import PairCounts, added_up
from trailchain.engine.smoothing.own_past import NEVER, OwnPast

NEAR = 8  # steps
HABITS = ("visits", "ends", "revisited", "goes_back", "returns", "popularity")
POPULARITY = HABITS.index("popularity")


@dataclass(frozen=True)
class Company:
    """`pairs` counts both orders together, and its note says how often the second came straight after the first.

    Two states' `mass`, multiplied, is the count that chance would give. Both know a state by its place in
    popularity, which keeps the cells in use together. `habits` is [habit, state].
    """

    pairs: PairCounts
    mass: Floats
    habits: Floats

    @classmethod
    def of(cls, past: OwnPast, weight: Ints, width: int) -> "Company":
        """The company in some trails. Steps of weight 0 are left out."""
        habits = _habits(past, weight, width)
        place = habits[POPULARITY].astype(np.int32).take(past.states)
        steps, parts = np.flatnonzero(weight), []
        for back in range(1, NEAR + 1):
            steps = steps[past.length.take(steps) >= back]
            earlier, later = place.take(steps - back), place.take(steps)
            # A pair is counted once, in ascending order. Two more bits say which, if either, came straight after.
            pair = pair_keys(np.minimum(earlier, later), np.maximum(earlier, later), width) << 2
            if back == 1:
                pair |= (earlier <= later) + 2 * (earlier >= later)
            parts.append((pair, weight.take(steps)))
        keys, weights = join_columns(parts)
        key, n = added_up(keys, weights, 4 * width**2)
        first = np.flatnonzero(run_starts(key >> 2))
        low, high = np.divmod(key[first] >> 2, width)
        straight = np.concatenate([np.frexp(np.add.reduceat(n * (key & bit > 0), first))[1] for bit in (1, 2)])
        n = np.add.reduceat(n, first) * (1 + (low == high))
        row, state, n = np.concatenate([low, high]), np.concatenate([high, low]), np.concatenate([n, n])
        mass = sums_by(row, np.where(row == state, n / 2, n), width)
        pairs = PairCounts.of(row, state, n, width, width, straight)
        return cls(pairs, (mass / np.sqrt(mass.sum() + 1)).astype(np.float32), habits)

    @cached_property
    def popularity(self) -> Ints:
        return np.asarray(self.habits[POPULARITY], np.intp)

    def between(self, companions: Ints, states: Ints) -> tuple[Floats, Ints]:
        """How much commoner than by chance pairs are, as a logarithm, and their notes: [companion, slot, step]."""
        companions, states = self.popularity.take(companions), self.popularity.take(states)
        near, after = self.pairs.look_up(companions, states)
        expected = self.mass.take(companions, mode="clip")[:, None] * self.mass.take(states, mode="clip")
        expected += 1
        near -= np.log(expected, out=expected)
        return near, after


def _habits(past: OwnPast, weight: Ints, width: int) -> Floats:
    """Logarithms of counts and of smoothed shares, and last each state's place by popularity."""
    states, current, weights = past.states, np.roll(past.states, 1), weight.astype(np.float64)
    visits = sums_by(states, weights, width)

    def log_share(by: Ints, marked: Bools) -> Floats:
        n = sums_by(by[marked], weights[marked], width)
        return np.asarray(np.log((n + 2 * n.sum() / (visits.sum() + 1) + 0.01) / (visits + 2)))

    again = past.previous != NEVER
    returns = again & (states != current)
    habits = [
        np.log1p(visits),
        log_share(current, states == RESET),
        log_share(states, again),
        log_share(current, returns & (states == np.roll(states, 2))),
        log_share(current, returns),
        np.argsort(np.argsort(-visits, kind="stable")),
    ]
    return np.array(habits, np.float32)
