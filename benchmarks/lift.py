"""How often lift's intervals hold the truth, in seeded simulations of many kinds and several sizes.

python -m benchmarks.lift [--logs 20] [--trails 1000 5000 25000] [WORLD…]
"""

import argparse
import logging

import numpy as np

import trailchain as tc
from benchmarks.campaigns import GOAL, STATES, WORLDS, World
from trailchain.engine.base.text import align

HEADER = ["world", "trails", "inert hold 0", "others hold the truth", "right sign", "surely so", "surely wrong"]


def outcomes(world: World, truth: np.ndarray, trails: int, seeds: range) -> list[np.ndarray]:
    """For each column of the table, whether it was so in each log and for each state that it applies to."""
    found = []
    for seed in seeds:
        states = tc.attribute(world.trails(trails, seed), GOAL, order=1).to_pandas().set_index("state")
        found.append(states.loc[list(STATES), ["lift", "lift_low", "lift_high"]].to_numpy().T)
    lift, low, high = np.swapaxes(found, 0, 1)
    held, active = (low <= truth * trails) & (truth * trails <= high), truth != 0
    sure = ((low > 0) * 1 - (high < 0)) * np.sign(truth)
    return [held[:, ~active], *(each[:, active] for each in (held, lift * truth > 0, sure > 0, sure < 0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    parser.add_argument("--trails", type=int, nargs="+", default=[1000, 5000, 25_000])
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    given, results = parser.parse_args(), {}
    logging.disable()
    for name in given.worlds:
        truth = np.array([WORLDS[name].truth(state) for state in STATES])
        for trails in given.trails:
            first = 1 + len(results) * given.logs
            results[name, trails] = outcomes(WORLDS[name], truth, trails, range(first, first + given.logs))

    def row(name: str | None, trails: int | None) -> list[str]:
        own = [found for key, found in results.items() if name in (None, key[0]) and trails in (None, key[1])]
        shares = (np.concatenate(column, axis=None).mean() for column in zip(*own, strict=True))
        return [name or "all", f"{trails:,}" if trails else "all", *(f"{share:.1%}" for share in shares)]

    rows = [*(row(name, None) for name in given.worlds), *(row(None, trails) for trails in given.trails)]
    print(align([HEADER, *rows], [False] + [True] * 6))


if __name__ == "__main__":
    main()
