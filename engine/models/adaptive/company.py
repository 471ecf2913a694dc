"""The company that states keep: how often two are near each other in a trail, and a few habits of each state."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, pair_keys, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.adaptive.pairs import PairCounts, added_up
from trailchain.engine.smoothing.own_past import NEVER, OwnPast

NEAR = 8  # steps
HABITS = ("visits", "ends", "revisited", "goes_back", "returns", "popularity")


@dataclass(frozen=True)
class Company:
    """`pairs` counts both orders together, and its note says how often the second came straight after the first.

    Two states' `mass`, multiplied, is the count that chance would give. `habits` is [habit, state].
    """

    pairs: PairCounts
    mass: Floats
    habits: Floats

    @classmethod
    def of(cls, past: OwnPast, weight: Ints, width: int) -> "Company":
        """The company in some trails. Steps of weight 0 are left out."""
        states, keys, weights = past.states, [], []
        steps = np.flatnonzero(weight)
        for back in range(1, NEAR + 1):
            steps = steps[past.length.take(steps) >= back]
            earlier, later = states.take(steps - back), states.take(steps)
            keys.append(pair_keys(earlier, later, width) << 1 | (back > 1))
            keys.append(pair_keys(later, earlier, width) << 1 | 1)
            weights += [weight.take(steps)] * 2
        key, n = added_up(np.concatenate(keys), np.concatenate(weights), 2 * width**2)
        first = np.flatnonzero(np.diff(key >> 1, prepend=-1))
        straight = np.frexp(n[first] * (1 - key[first] % 2))[1]
        (row, state), n = np.divmod(key[first] >> 1, width), np.add.reduceat(n, first)
        mass = sums_by(row, n, width) / np.sqrt(n.sum())
        pairs = PairCounts.of(row, state, n, width, width, straight)
        return cls(pairs, mass.astype(np.float32), _habits(past, weight, width))


def _habits(past: OwnPast, weight: Ints, width: int) -> Floats:
    """Logarithms of counts and of smoothed shares, and last each state's place by popularity."""
    states, current, weights = past.states, np.roll(past.states, 1), weight.astype(np.float64)
    visits = sums_by(states, weights, width)

    def log_share(by: Ints, marked: Bools) -> Floats:
        n = sums_by(by[marked], weights[marked], width)
        return np.asarray(np.log((n + 2 * n.sum() / visits.sum() + 0.01) / (visits + 2)))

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
