"""Logs in which the effect of each state on conversions is known, in code that shares nothing with the product.

A world is drawn twice from the same random numbers, with a state's effect and without it. The difference in
conversions is the truth that lift estimates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

STATES = ("search", "social", "display", "email", "error", "direct")
CHECKOUT = ("cart", "address", "payment", "review")
GOAL, LONGEST = "purchase", 40
EFFECTS = {"email": 3.0, "error": 0.5}


@dataclass(frozen=True)
class World:
    """How trails are drawn. Each step sees a state, and then may buy, leave or go on."""

    effects: Mapping[str, float] = field(default_factory=lambda: EFFECTS)
    rate: float = 0.015  # of buying, at each chance to
    decides: str = "each step"  # or "at the end", or "by length": at the end, and the likelier the longer
    lasts: str = "trail"  # for how long a state acts: the "trail", one "step", or "each visit" anew
    additive: bool = False
    drives_away: bool = False  # the error page makes people leave, and does nothing else
    keen: bool = False  # some users stay longer and buy more
    sessions: int = 1  # of each user
    linked: bool = False  # each state has links of its own, and display follows email
    distinct: bool = False  # no state comes twice
    offered: bool = False  # each state has a chance of its own to be shown, and the trail ends when none is left
    checkout: float = 0  # the chance of getting through each page of a checkout, if there is one
    routes: int = 1  # checkouts, which share no page
    repeats: bool = False  # a trail goes on after buying
    forgets: bool = True  # what it saw before buying

    def draw(self, trails: int, seed: int, without: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """[step, trail]: the state seen, or −1; and the checkout pages passed after it, one more if it bought."""
        rng, size = np.random.default_rng(seed), len(STATES)
        effect = np.array([1 if name == without else self.effects.get(name, 1) for name in STATES], float)
        links = np.tile([0.25, 0.15, 0.25, 0.12, 0.1, 0.13], (size + 1, 1))
        if self.linked:
            links *= np.random.default_rng(1).gamma(2, size=links.shape)
            links[STATES.index("email"), STATES.index("display")] += 1
        keen = np.repeat(rng.random(trails) < 0.3, self.sessions)[:trails] & self.keen
        leaving, rate = np.where(keen, 0.12, 0.3 if self.keen else 0.25), self.rate * np.where(keen, 2.5, 1)
        seen, passed = np.full((LONGEST, trails), -1), np.zeros((LONGEST, trails), int)
        visits, last, live = np.zeros((trails, size)), np.full(trails, size), np.arange(trails)
        shown = np.ones((trails, size), bool)
        if self.offered:
            shown = rng.random((trails, size)) < 2.2 * links[0]
            shown[~shown.any(axis=1), STATES.index("direct")] = True
        for step in range(size if self.distinct else LONGEST):
            pick, buy, leave, *pages = rng.random((7, trails))[:, live]
            weights = np.cumsum(links[last[live]] * (shown[live] & ~(self.distinct & (visits[live] > 0))), axis=1)
            last[live] = seen[step, live] = state = (weights < pick[:, None] * weights[:, -1:]).sum(axis=1)
            visits[live, state] += 1
            dose = {"trail": visits[live] > 0, "step": np.eye(size)[state], "each visit": np.minimum(visits[live], 3)}
            acting = dose[self.lasts]
            chance = rate[live] * (1 + acting @ (effect - 1) if self.additive else np.exp(acting @ np.log(effect)))
            driven = self.drives_away and without != "error"
            ends = leave < np.where(driven & (state == STATES.index("error")), 0.7, leaving[live])
            ends = visits[live].sum(axis=1) == shown[live].sum(axis=1) if self.offered else ends
            ends |= step == (size if self.distinct else LONGEST) - 1
            if self.decides != "each step":
                chance *= ends * (4 if self.decides == "at the end" else min(step + 1, 12))
            through = np.cumprod(np.array(pages) < (self.checkout or 1), axis=0).sum(axis=0)
            passed[step, live] = (buy < chance) * (1 + through)
            if self.forgets:
                visits[live[buy < chance]] = 0
            live = live[~ends & (self.repeats | (buy >= chance))]
        return seen, passed

    def truth(self, state: str, trails: int = 400_000) -> float:
        """The conversions that the state gains in each trail."""
        if state not in self.effects and not (self.drives_away and state == "error"):
            return 0.0
        bought = [np.count_nonzero(self.draw(trails, 0, off)[1] > len(CHECKOUT)) for off in (None, state)]
        return (bought[0] - bought[1]) / trails

    def trails(self, number: int, seed: int) -> list[list[str]]:
        log = []
        for place, (seen, passed) in enumerate(
            zip(*(part.T.tolist() for part in self.draw(number, seed)), strict=True)
        ):
            trail: list[str] = []
            for state, pages in zip(seen, passed, strict=True):
                if state < 0:
                    break
                trail.append(STATES[state])
                if pages:
                    trail += [page + "'" * (place % self.routes) for page in CHECKOUT[:pages] if self.checkout]
                    trail += [GOAL] * (pages > len(CHECKOUT))
            log.append(trail)
        return log


WORLDS = {
    "a chance at each step": World(),
    "one chance, at the end": World(decides="at the end"),
    "at the end, by length": World(decides="by length"),
    "a checkout": World(checkout=1),
    "a leaky checkout": World(checkout=0.85, rate=0.03, decides="at the end"),
    "two checkouts": World(checkout=0.9, routes=2, rate=0.02),
    "keen users who return": World(keen=True, sessions=4, rate=0.01),
    "display follows email": World(linked=True),
    "effects last one step": World(lasts="step", rate=0.025),
    "each visit adds": World(lasts="each visit", effects={"email": 2, "error": 0.6}),
    "effects add up": World(additive=True),
    "errors drive people away": World(drives_away=True, effects={"email": 3}),
    "most states help": World(
        effects={"email": 3, "error": 0.5, "search": 1.6, "social": 1.5, "direct": 1.3}, rate=0.01
    ),
    "no state comes twice": World(distinct=True, decides="at the end"),
    "each is shown or not": World(distinct=True, offered=True, decides="at the end"),
    "repeat purchases": World(repeats=True, rate=0.03),
    "repeats, lasting effects": World(repeats=True, forgets=False, rate=0.03),
    "a common goal": World(rate=0.06, decides="at the end"),
}
