"""A chain with fewer nodes: a node that hardly branches gives way to links that pass through it.

At higher orders most histories were seen once, so this leaves about a tenth of the nodes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, find_all, sums_by

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WORTHWHILE = 0.03  # the share of the nodes that a round must take out
MOST_GROWTH, MOST_COPIED = 5, 40  # of the states that links list: in all, and for each link of one node


@dataclass(frozen=True)
class Shortcuts:
    """Links, several of which may join the same nodes. `passes` is [link, state], and includes the target's state."""

    source: Ints
    target: Ints
    probability: Floats
    passes: "csr_array"

    def shortened(self, staying: Bools) -> "Shortcuts":
        """The same walks, between the nodes that must stay and those that branch."""
        links, rng = self, np.random.default_rng(0)
        while links.passes.nnz < MOST_GROWTH * self.passes.nnz:
            into, out = (np.bincount(ends, minlength=len(staying)) for ends in (links.target, links.source))
            listed = np.diff(links.passes.indptr)
            copied = sums_by(links.target, listed, len(out)) * (out - 1)
            copied += sums_by(links.source, listed, len(out)) * (into - 1)
            plain = ~staying & (out > 0) & (into * out <= into + out)
            plain &= copied <= MOST_COPIED * (into + out)
            # Neighbours cannot go in the same round, so they draw lots. A node that links to itself always loses.
            lot, both = rng.random(len(staying)), plain[links.source] & plain[links.target]
            source, target = links.source[both], links.target[both]
            plain[np.where(lot[source] < lot[target], source, target)] = False
            if plain.sum() <= WORTHWHILE * np.count_nonzero(out):
                break
            links = links._without(plain)
        return links

    def _without(self, nodes: Bools) -> "Shortcuts":
        from scipy.sparse import vstack

        entering, leaving = np.flatnonzero(nodes[self.target]), np.flatnonzero(nodes[self.source])
        leaving = leaving[np.argsort(self.source[leaving], kind="stable")]
        first, second = find_all(self.source[leaving], self.target[entering])
        first, second, kept = entering[first], leaving[second], ~(nodes[self.source] | nodes[self.target])
        return Shortcuts(
            np.append(self.source[kept], self.source[first]),
            np.append(self.target[kept], self.target[second]),
            np.append(self.probability[kept], self.probability[first] * self.probability[second]),
            vstack([self.passes[kept], self.passes[first] + self.passes[second]], format="csr"),
        )
