"""The subtree that earns the most when every node has a price."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.arrays import Bools, Floats, Ints

HALVINGS = 30


@dataclass(frozen=True)
class Tier:
    """The nodes of one depth. `parent` is a position in the tier above, and `name` is the caller's own number."""

    name: Ints
    parent: Ints
    gain: Floats


@dataclass(frozen=True)
class Subtree:
    """`tiers[0]` is the root, which always stays."""

    tiers: Sequence[Tier]

    def __len__(self) -> int:
        return sum(len(tier.name) for tier in self.tiers)

    def pruned(self, price: float) -> "Subtree":
        """A node stays if it pays its way together with the descendants that stay, so a poor one can lead to a rich.

        The result at a higher price is a part of the result at a lower one.
        """
        paying: list[Bools] = []
        below: Floats | float = 0
        for tier, upper in zip(self.tiers[:0:-1], self.tiers[-2::-1], strict=True):
            profit = tier.gain - price + below
            paying.insert(0, profit > 0)
            below = np.bincount(tier.parent, np.maximum(profit, 0), len(upper.name)).astype(np.float64)
        return self.only(paying)

    def only(self, chosen: Sequence[Bools]) -> "Subtree":
        """The chosen nodes of each tier below the root, as far as their ancestors are chosen too."""
        tiers, above = [self.tiers[0]], np.ones(1, np.bool_)
        for tier, marks in zip(self.tiers[1:], chosen, strict=True):
            place, above = np.cumsum(above) - 1, marks & above[tier.parent]
            rows = np.flatnonzero(above)
            tiers.append(Tier(tier.name[rows], place[tier.parent[rows]], tier.gain[rows]))
        return Subtree(tiers)

    def price_for(self, size: int) -> float:
        """The lowest price that leaves at most `size` nodes. Nodes with an infinite gain must be no more than that."""
        larger = self.pruned(0)
        if len(larger) <= size:
            return 0.0
        gains = (tier.gain[np.isfinite(tier.gain)] for tier in larger.tiers)
        low, high = 0.0, 1 + max(float(gain.max(initial=0)) for gain in gains)
        for _ in range(HALVINGS):
            price = math.sqrt(low * high) if low else min(high / 2, 1)
            if len(smaller := larger.pruned(price)) > size:
                low, larger = price, smaller
            else:
                high = price
        return high
