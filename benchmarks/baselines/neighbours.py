"""A session nearest-neighbour recommender that weighs recency and position, tuned on some of the training trails.

Usage: neighbours.py TRAIN TEST SEPARATOR STEPS. It scores a random sample of STEPS held-out steps, and prints JSON.
A trail's start and end are items too. For bits, its scores are normalised and mixed with the states' overall shares.
"""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np

END, START = 0, 1
LATEST = 10  # distinct items of the current trail
POSTINGS = 2000  # trails looked at for each item
REACH = 5  # positions around the latest shared item
TUNING_STEPS = 1500
GRID = {
    "reach_decay": (2, 0.5, 0.2),
    "backward": (1, 0.1, 0),
    "recency_decay": (2, 0.7, 6),
    "neighbours": (500, 100, 2000),
}
MIXES = np.array([0.3, 0.1, 0.03, 0.01, 0.003])

Step = tuple[list[int], int]


class Neighbours:
    def __init__(self, trails: list[list[int]], items: int) -> None:
        self.item, self.length = np.concatenate(trails), np.array([len(trail) for trail in trails])
        self.trail = np.repeat(np.arange(len(trails)), self.length)
        places = np.random.default_rng(0).permutation(len(self.item))
        # One random occurrence of each item in each trail.
        places = places[np.unique(self.item[places] * len(trails) + self.trail[places], return_index=True)[1]]
        self.places, self.first = places, np.searchsorted(self.item[places], np.arange(items + 1))
        counts = np.bincount(self.item[self.item != START], minlength=items) + 0.5
        self.shares = counts / counts.sum()

    def scores(self, past: list[int], setting: dict[str, float]) -> np.ndarray:
        back = past[::-1][:100]
        latest = list(dict.fromkeys(back))[:LATEST]
        found = [self.places[self.first[item] : self.first[item + 1]][:POSTINGS] for item in latest]
        weight = np.repeat(
            [np.exp(-back.index(item) / setting["recency_decay"]) for item in latest], list(map(len, found))
        )
        places = np.concatenate(found)
        trails, first, which = np.unique(self.trail[places], return_index=True, return_inverse=True)
        similarity = np.bincount(which, weight) / np.sqrt(self.length[trails])
        near = np.argsort(-similarity)[: int(setting["neighbours"])]
        offsets = np.delete(np.arange(-REACH, REACH + 1), REACH)
        around = np.clip(places[first[near], None] + offsets, 0, len(self.item) - 1)
        closeness = np.exp(-(abs(offsets) - 1) / setting["reach_decay"]) * np.where(offsets < 0, setting["backward"], 1)
        votes = similarity[near, None] * closeness * (self.trail[around] == trails[near, None])
        scores = np.bincount(self.item[around].ravel(), votes.ravel(), len(self.shares))
        scores[START] = 0
        return scores / scores.sum() if scores.any() else self.shares

    def judge(self, steps: list[Step], setting: dict[str, float]) -> tuple[np.ndarray, float]:
        """Bits a step under each of the mixes, and MRR at 20. The last item, for states never seen, is no hit."""
        bits, reciprocal = np.zeros(len(MIXES)), 0.0
        for past, following in steps:
            scores = self.scores(past, setting)
            bits -= np.log2((1 - MIXES) * scores[following] + MIXES * self.shares[following])
            scores = scores + 1e-9 * self.shares
            rank = (scores >= scores[following]).sum()
            reciprocal += (rank <= 20 and following < len(scores) - 1) / rank
        return bits / len(steps), reciprocal / len(steps)


def some_steps(trails: list[list[int]], size: int) -> list[Step]:
    places = [(trail, place) for trail in trails for place in range(1, len(trail))]
    return [(trail[:place], trail[place]) for trail, place in random.sample(places, min(size, len(places)))]


def main(train_file: str, test_file: str, separator: str, size: str) -> None:
    random.seed(0)
    lines = [[t.strip().split(separator) for t in Path(f).read_text().splitlines()] for f in (train_file, test_file)]
    number = {state: n for n, state in enumerate(sorted({state for trail in lines[0] for state in trail}), 2)}
    unseen = len(number) + 2
    known, test = ([[START, *(number.get(s, unseen) for s in trail), END] for trail in part] for part in lines)
    random.shuffle(known)
    cut = len(known) // 20
    tuned, validation = Neighbours(known[cut:], unseen + 1), some_steps(known[:cut], TUNING_STEPS)
    setting: dict[str, float] = {name: values[0] for name, values in GRID.items()}
    bits, best = tuned.judge(validation, setting)
    for name, values in GRID.items():
        for value in values[1:]:
            if (trial := tuned.judge(validation, setting | {name: value}))[1] > best:
                (bits, best), setting = trial, setting | {name: value}
    model, steps = Neighbours(known, unseen + 1), some_steps(test, int(size))
    fitting = time.process_time()
    losses, mrr = model.judge(steps, setting)
    result = {"bits": losses[bits.argmin()], "mrr_at_20": mrr, "cpu_seconds": fitting, "setting": setting}
    print(json.dumps(result | {"steps_a_second": len(steps) / (time.process_time() - fitting)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
