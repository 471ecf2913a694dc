"""Logs with known faults, drawn in plain Python that shares nothing with the product."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import pandas as pd

MONTH, FIRST_SECOND = 30 * 86_400, 1_700_000_000
# For each fault, the cause that it should be given and three strengths.
FAULTS = {
    "doubles": ("doubled_events", (0.3, 0.6, 1.0)),  # the chance that one of a few busy pages fires twice
    "bots": ("heavy_users", (0.04, 0.09, 0.25)),  # their share of the events
    "ties": ("tied_times", (0.04, 0.08, 0.25)),  # the share of events with the time of the one before
    "images": ("assets", (0.2, 0.5, 1.0)),  # the share of pages that load some
    "scaled weights": ("weights", (2, 2.5, 10)),
    "top rows": ("weights", (500, 1000, 2000)),
    "short trails dropped": ("filter", (3, 6, 10)),  # --min-length
    "grouped states": ("filter", (0.2, 0.4, 0.6)),  # the share of states that --top-states keeps
    "relinking": ("change_over_time", (0.3, 0.6, 1.0)),  # the share of pages that get new links
    "kinds": ("kinds_of_user", (2, 3, 5)),
}
IN_TABLES = ("scaled weights", "top rows")  # a table of trails has neither users nor times


@dataclass
class Site:
    """Each page links to a few others, and has a chance of its own to end a trail.

    The links' chances depend on the user's kind and on the last `order` pages. They are drawn when first needed.
    """

    rng: random.Random
    states: int
    links: int
    mean_length: float
    order: int = 1
    concentration: float = 1.0  # for each link
    _drawn: dict[Any, Any] = field(default_factory=dict)

    def _once(self, key: Any, draw: Any) -> Any:
        if key not in self._drawn:
            self._drawn[key] = draw()
        return self._drawn[key]

    def step(self, trail: list[int], kind: int = 0, relinked: float = 0) -> int | None:
        rng, page = self.rng, trail[-1] if trail else None
        if trail and rng.random() < self._once(("end", page), lambda: rng.uniform(0.5, 1.5) / self.mean_length):
            return None
        new = self._once(("turn", page), rng.random) < relinked
        links = self._once(("links", page, new), lambda: rng.sample(range(self.states), self.links))
        history = ("chances", kind, new, *trail[-self.order :])
        chances = self._once(history, lambda: list(accumulate(rng.gammavariate(self.concentration, 1) for _ in links)))
        return int(rng.choices(links, cum_weights=chances)[0])

    def trail(self, kind: int = 0, relinked: float = 0) -> list[int]:
        trail: list[int] = []
        while (page := self.step(trail, kind, relinked)) is not None:
            trail.append(page)
        return trail


def random_site(rng: random.Random, order: int) -> Site:
    states = round(math.exp(rng.uniform(math.log(10), math.log(rng.choice([40, 2000])))))
    links = states if states <= 20 and rng.random() < 0.5 else rng.randint(3, 8)
    return Site(rng, states, links, rng.uniform(4, 12), order, rng.choice([0.5, 1, 2]))


def faulty_log(site: Site, events: int, faults: Mapping[str, float]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A log and the options to read it with. In half of the logs, users return for more sessions."""
    rng, sessions = site.rng, list[tuple[int, float, list[str]]]()
    returning, change, user = rng.choice([0, 0.6]), rng.uniform(0.3, 0.7), 0
    while sum(len(trail) for *_, trail in sessions[-1:]) == 0 or (events := events - len(sessions[-1][2])) > 0:
        user += rng.random() >= returning
        when = rng.random()
        pages = site.trail(user % int(faults.get("kinds", 1)), faults.get("relinking", 0) * (when > change))
        sessions.append((user, when, [f"/p{page}" for page in pages]))
    if share := faults.get("bots"):
        bots = rng.choice([1, 3, 10])
        size = round(share / (1 - share) * sum(len(trail) for *_, trail in sessions) / bots)
        loops = [rng.choices(range(site.states), k=rng.randint(3, 8)) for _ in range(rng.choice([1, bots]))]
        for bot in range(bots):
            loop = loops[bot % len(loops)]
            sessions.append((-1 - bot, rng.random(), [f"/p{loop[step % len(loop)]}" for step in range(size)]))
    trails = _with_extra_events([trail for *_, trail in sessions], faults, rng)
    options: dict[str, Any] = {"min_length": faults.get("short trails dropped")}
    if kept := faults.get("grouped states"):
        options["top_states"] = round(kept * site.states)
    if faults.keys() & IN_TABLES:
        rows = Counter(">".join(trail) for trail in trails).most_common(int(faults.get("top rows", len(trails))))
        table = [(path, round(n * faults.get("scaled weights", 1))) for path, n in rows]
        return pd.DataFrame(table, columns=["path", "n"]), options | {"path": "path", "weight": "n"}
    records = []
    for number, ((user, when, _), trail) in enumerate(zip(sessions, trails, strict=True)):
        second = FIRST_SECOND + round(when * MONTH)
        for page in trail:
            second += 0 if rng.random() < faults.get("ties", 0) else rng.randint(1, 60)
            records.append((user, number, second, page))
    rng.shuffle(records)
    log = pd.DataFrame(records, columns=["user", "session", "time", "state"])
    return log, options | {name: name for name in log.columns}


def _with_extra_events(trails: list[list[str]], faults: Mapping[str, float], rng: random.Random) -> list[list[str]]:
    pages = [page for page, _ in Counter(page for trail in trails for page in trail).most_common()]
    doubling = rng.sample(pages[:10], 3) if rng.random() < 0.7 else pages
    doubled = dict.fromkeys(doubling, faults.get("doubles", 0))
    shared = [f"/img/{number}.gif" for number in range(6)]
    images = {page: rng.sample(shared, rng.randint(1, 3)) for page in pages if rng.random() < faults.get("images", 0)}
    return [
        [
            event
            for page in trail
            for event in [page] * (1 + (rng.random() < doubled.get(page, 0))) + images.get(page, [])
        ]
        for trail in trails
    ]
