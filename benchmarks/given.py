"""Whether `sweep --given` recovers a planted gain, and leaves unrelated columns alone. It measures rates, not times."""

import argparse
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import trailchain as tc
from trailchain.engine.base.text import align
from trailchain.engine.order.given import Given, given_columns
from trailchain.engine.order.given_bins import carried_for

UNRELATED = ["coin", "country", "price", "mostly_null", "previous", "household"]


@dataclass(frozen=True)
class Site:
    """A chain whose odds are multiplied, at a `share` of its states, by a factor for each value of a column.

    The column is `dwell` (over or under 20 s), a `colour` of each event or a `device` of each user. Users differ in
    their own ways by `spread`, and come back for several trails.
    """

    column: str = "colour"
    order: int = 1
    states: int = 15
    links: int = 5
    values: int = 3
    share: float = 1.0
    strength: float = 0.7
    spread: float = 0.0
    trails: int = 8000

    def draw(self, seed: int) -> pd.DataFrame:
        """A log. Each event has the true chances of its links, `p0` and on, and the `link` that was taken."""
        rng, size = np.random.default_rng(seed), self.states + 1
        links = np.array([[0, *rng.choice(self.states, self.links, replace=False) + 1] for _ in range(size)])
        odds = rng.dirichlet([2] * (self.links + 1), (size, size if self.order > 1 else 1))
        odds[0, :, 0] = 0
        factor = np.exp(self.strength * rng.normal(size=(size, self.values, self.links + 1)))
        factor[rng.permutation(self.states)[round(self.share * self.states) :] + 1] = factor[0] = 1
        prior = np.array([0.6, 0.4]) if self.column == "dwell" else np.full(self.values, 1 / self.values)
        users = self.trails // 3
        user = rng.integers(users, size=self.trails)
        taste = np.exp(self.spread * rng.normal(size=(users, size)))
        device, country = rng.integers(self.values, size=users), rng.zipf(1.5, users) % 100

        trail, events = np.arange(self.trails), []
        state, previous, value = np.zeros((3, self.trails), int)
        time = trail * 1e5
        while len(trail):
            p = odds[state, previous * (self.order > 1)] * factor[state, value] * taste[user[trail, None], links[state]]
            p /= p.sum(axis=1, keepdims=True)
            link = (p.cumsum(axis=1)[:, :-1] < rng.random((len(trail), 1))).sum(axis=1)
            if events:
                events[-1] = events[-1].assign(link=link, **{f"p{n}": column for n, column in enumerate(p.T)})
            state, previous, on = links[state, link], state, link > 0
            trail, state, previous, time = trail[on], state[on], previous[on], time[on]
            value = device[user[trail]] if self.column == "device" else rng.choice(self.values, len(trail), p=prior)
            slow = value if self.column == "dwell" else rng.integers(2, size=len(trail))
            time = time + 20 * np.exp(np.abs(rng.normal(size=len(trail))) * (2 * slow - 1))
            columns = {"session": trail, "seconds": time, "state": state, "previous": previous, "value": value}
            events.append(pd.DataFrame({"user": user[trail], "country": country[user[trail]], **columns}))

        log = pd.concat(events[:-1], ignore_index=True).rename(columns={"value": self.column.replace("dwell", "slow")})
        log["time"] = pd.to_datetime(log.pop("seconds") + 1.7e9, unit="s")
        log["country"], log["previous"] = "c" + log["country"].astype(str), "s" + log["previous"].astype(str)
        log["coin"], log["price"] = rng.integers(2, size=len(log)), rng.lognormal(3, 1, len(log))
        log["household"] = "h" + (log["user"] // 2).astype(str)
        log["mostly_null"] = np.where(rng.random(len(log)) < 0.1, "yes", None)
        return log

    def true_saving(self, log: pd.DataFrame, order: int) -> float:
        """The nats that the true chances save over their means for each history of this order."""
        history = [log.groupby("session")["state"].shift(back, fill_value=0) for back in range(order)]
        known = log["previous"] != "s0" if self.column == "dwell" else log["state"] > 0
        p = log[[f"p{n}" for n in range(self.links + 1)]]
        ratio = (p / p.groupby(history).transform("mean")).to_numpy()[np.arange(len(log)), log["link"]]
        return float(np.log(ratio)[known].sum())


PLANTED = {
    "colour, order 1": Site(),
    "colour, order 2": Site(order=2),
    "colour, weak": Site(strength=0.25),
    "colour at 2 of 15 states": Site(share=2 / 15),
    "colour of 40 values": Site(values=40, trails=30_000),
    "colour, 300 states": Site(states=300, trails=40_000),
    "device, order 1": Site("device"),
    "device, order 2": Site("device", order=2),
    "dwell, order 1": Site("dwell", values=2),
    "dwell at 3 of 15 states, order 2": Site("dwell", order=2, values=2, share=0.2),
}
NULL = {
    "order 1": Site(strength=0),
    "order 2": Site(strength=0, order=2),
    "300 trails": Site(strength=0, trails=300),
    "300 states": Site(strength=0, states=300),
    "users who differ": Site(strength=0, spread=1, trails=1500),
}


def measured(log: pd.DataFrame, columns: list[str]) -> tuple[tuple[Given, ...], float]:
    """What the columns add, and the nats that the verdict's order costs."""
    trails = tc.trails(log, user="user", session="session", time="time", state="state", carry=carried_for(columns))
    sweep = tc.sweep(trails, max_order=3)
    order = max(sweep.verdict.order, 1)
    bits = sweep.orders[order].held_out_bits
    return given_columns(trails, columns, order, bits), bits * math.log(2) * (sweep.input.events + sweep.input.trails)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20, help="of each kind")
    seeds = range(parser.parse_args().logs)
    rows = [["planted", "true gain", "found / true", "least", "most", "within a fifth", "significant"]]
    for name, site in PLANTED.items():
        runs = []
        for seed in seeds:
            log = site.draw(seed)
            [given], nats = measured(log, [site.column])
            saved = site.true_saving(log, max(given.order, site.order))
            runs.append((saved / nats, given.gain * nats / saved, given.significant))
        true, ratio, significant = np.array(runs).T
        figures = [f"{x:.2f}" for x in (ratio.mean(), ratio.min(), ratio.max())]
        rates = [f"{x.mean():.0%}" for x in (abs(ratio - 1) <= 0.2, significant)]
        rows.append([name, f"{true.mean():.2%}", *figures, *rates])
    print(align(rows, [False] + [True] * 6), flush=True)

    columns = [*UNRELATED, "dwell"]
    rows = [[f"called significant, of {len(seeds)}", *columns]]
    for name, site in NULL.items():
        alarms = np.array([[given.significant for given in measured(site.draw(s), columns)[0]] for s in seeds])
        rows.append([name, *map(str, alarms.sum(axis=0))])
    print(f"\n{align(rows, [False] + [True] * len(columns))}")


if __name__ == "__main__":
    main()
