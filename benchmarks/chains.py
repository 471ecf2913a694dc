"""Logs drawn from chains of known order, in plain Python that shares nothing with the product."""

import random
from dataclasses import dataclass
from itertools import accumulate

Trail = list[str]


@dataclass(frozen=True)
class Source:
    """Each state links to `links` others and has a chance of its own to end a trail.

    Each history of `order` states has a distribution over the links, drawn from a Dirichlet with total mass
    `concentration` whose mean falls with the link's rank to the power `skew`. A Pólya urn for each history samples
    from it exactly without ever writing it down.
    """

    order: int
    states: int
    links: int
    skew: float
    concentration: float
    mean_length: float

    def draw(self, events: int, rng: random.Random) -> list[Trail]:
        names = [f"s{state}" for state in range(self.states)]
        # At order 0 the current state must not matter, so all share the links and the chance to end.
        keys = [(), *((name,) for name in names)] if self.order else [()]
        links = {key: rng.sample(names, self.links) for key in keys}
        ends = {key: rng.uniform(0.5, 1.5) / self.mean_length for key in keys}
        weights = list(accumulate(rank**-self.skew for rank in range(1, self.links + 1)))
        urns: dict[tuple[str, ...], list[str]] = {}
        trails: list[Trail] = []
        while events > 0:
            trail: Trail = []
            history: tuple[str, ...] = ()
            while not trail or rng.random() >= ends[history[-1:]]:
                urn = urns.setdefault(history, [])
                if rng.random() * (len(urn) + self.concentration) < len(urn):
                    urn.append(rng.choice(urn))
                else:
                    urn.extend(rng.choices(links[history[-1:]], cum_weights=weights))
                trail.append(urn[-1])
                history = tuple(trail[-self.order :]) if self.order else ()
            trails.append(trail)
            events -= len(trail)
        return trails


def layered(order: int, width: int, trails: int, rng: random.Random) -> list[Trail]:
    """Lemma 5's chain: a uniform choice in each of `order` layers, then A or B as a random function of them all."""
    outcomes: dict[tuple[str, ...], str] = {}
    paths = (tuple(f"{layer}.{rng.randrange(width)}" for layer in range(order)) for _ in range(trails))
    return [[*path, outcomes.setdefault(path, rng.choice("AB"))] for path in paths]
