"""`compare`'s false alarms, power and coverage with scaled-up weights and open trails. It measures rates, not times."""

import argparse
import re
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

import trailchain as tc
from benchmarks.journeys_over_time import TO_PURCHASE, journeys
from trailchain.engine.base.text import align
from trailchain.engine.journeys.comparison.compare import Comparison

STATES, PLANTED = 8, 0.12
TABLE = {"path": "path", "separator": ">", "weight": "n"}
Weights = Callable[[int, np.random.Generator], np.ndarray]
WEIGHTS: dict[str, Weights] = {
    "1": lambda n, _: np.ones(n),
    "10": lambda n, _: np.full(n, 10),
    "7.3, rounded": lambda n, _: np.full(n, 7.3),
    "1 to 20": lambda n, rng: rng.integers(1, 21, n),
    "lognormal": lambda n, rng: rng.lognormal(3, 0.8, n),
}


def path_table(rng: np.random.Generator, weights: Weights, change: float = 0, trails: int = 3000) -> pd.DataFrame:
    """A sample of one chain's trails, each with a weight. `change` moves that share of the steps out of 1 to 2."""
    p = np.random.default_rng(0).dirichlet([2] * STATES, STATES + 1)
    p = np.column_stack([[0] + [0.25] * STATES, p * np.array([1] + [0.75] * STATES)[:, None]])
    p[1, [0, 2]] += [-change, change]
    state, paths = np.zeros(trails, int), np.full(trails, "", object)
    going = np.arange(trails)
    while len(going):
        state = (p[state].cumsum(axis=1)[:, :-1] < rng.random((len(going), 1))).sum(axis=1)
        going, state = going[state > 0], state[state > 0]
        paths[going] += np.char.add(">", state.astype(str)).astype(object)
    table = pd.DataFrame({"path": [path[1:] for path in paths], "n": weights(trails, rng)})
    return table.groupby("path", as_index=False).sum().round().astype({"n": int})


def weighted(name: str, seed: int, change: float, saved: bool = False) -> Comparison:
    rng = np.random.default_rng(seed)
    tables = [path_table(rng, WEIGHTS[name], own) for own in (0, change)]
    return tc.compare(*(tc.count(table, **TABLE) for table in tables)) if saved else tc.compare(*tables, **TABLE)


def over_time(seed: int, change: float, *, by: bool = False, **shop: float) -> Comparison:
    """With `change`, buying from the cart is likelier in arm B, or for the trails that begin after the split."""
    log = journeys(seed, 6000, in_b=change, trails_each=2, **shop)
    if by:
        return tc.compare(log, by="arm")
    if change:
        late = log.groupby("session_id")["ts"].transform("min") >= "2024-03-13"
        log = log[late == (log["arm"] == "B")]
    return tc.compare(log, split="2024-03-13")


def planted_interval(found: Comparison, history: str, following: str) -> tuple[float, float] | None:
    changes = (c for c in (*found.transitions, *found.echoes) if (c.history, c.next) == ([history], following))
    return next(((change.difference_low, change.difference_high) for change in changes), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100, help="of each kind")
    parser.add_argument("--only", default="", help="a pattern for the kinds to run")
    arguments = parser.parse_args()
    seeds = range(arguments.logs)
    # Half of the carts go straight on, and the others browse first.
    table, shop = ("1", "2", PLANTED, PLANTED), ("cart", "purchase", TO_PURCHASE, TO_PURCHASE / 2)
    kinds = {f"weights of {w}": (lambda s, c, w=w: weighted(w, s, c), table) for w in WEIGHTS}
    kinds |= {f"counts, weights of {w}": (lambda s, c, w=w: weighted(w, s, c, True), table) for w in ("10", "1 to 20")}
    kinds["--split, journeys of minutes"] = over_time, shop
    kinds["--split, journeys of days"] = (lambda s, c: over_time(s, c, pause=0.7)), shop
    kinds["--split, some under way"] = (lambda s, c: over_time(s, c, pause=0.7, under_way=True)), shop
    kinds["--by, journeys of days"] = (lambda s, c: over_time(s, c, by=True, pause=0.7)), shop
    rows = [["", "false alarms", "planted found", "covered"]]
    for name, (run, (history, following, change, truth)) in kinds.items():
        if not re.search(arguments.only, name):
            continue
        alarms = np.mean([run(seed, 0).different for seed in seeds])
        intervals = [planted_interval(run(seed + len(seeds), change), history, following) for seed in seeds]
        covered = [low <= truth <= high for low, high in filter(None, intervals)]
        rows.append([name, *(f"{rate:.1%}" for rate in (alarms, len(covered) / len(seeds), np.mean(covered)))])
        print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    print(f"\n{align(rows, [False, True, True, True])}")


if __name__ == "__main__":
    main()
