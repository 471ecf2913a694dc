"""Samples of trails, against the counts of the same log."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.trails.sample import sample_trails


def visits(users, each, seed=0):
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    page = random.choice(list("abc"), len(user))
    return pd.DataFrame({"user": user, "time": 1.7e9 + np.arange(len(user)), "page": page, "copy": page})


LOGS = {
    "users": lambda: tc.trails(visits(300, 4)),
    "lists": lambda: tc.trails([["a", "b"]] * 37 + [["b"], ["c", "a", "a"]] * 4),
    "weights": lambda: tc.trails(pd.DataFrame({"p": ["a>b", "b", "a>b"], "n": [23, 4, 5]}), path="p", weight="n"),
}


@pytest.mark.parametrize("log", LOGS)
def test_a_whole_sample_has_the_steps_and_folds_of_the_counts(log):
    trails = LOGS[log]()
    sample, rows = sample_trails(trails), tc.count(trails, max_order=2).rows()
    found = Counter()
    for *step, trail in zip(*sample.history(2), sample.state, sample.trail, strict=True):
        found[*step, sample.fold[trail]] += sample.weight[trail]
    assert found == dict(zip(zip(*rows.history, rows.next, rows.fold, strict=True), rows.n, strict=True))


def test_a_sample_has_whole_users_and_their_columns():
    trails = tc.trails(visits(5000, 4), state="page", carry="copy")
    sample = sample_trails(trails, 5000)
    assert 4000 < len(sample.state) < 6000
    assert set(sample.steps) == {5}
    [copies] = sample.carried.values()
    assert copies.tolist() == [trails.labels[state] for state in sample.state]


def test_a_few_long_trails_are_cut_short():
    sample = sample_trails(tc.trails(visits(3, 20_000), state="page"), 5000)
    assert len(sample.steps) == 3
    assert 4000 < len(sample.state) < 6000


def test_a_file_of_lines_gives_the_same_sample_every_time(data):
    first, second = (sample_trails(tc.trails(data / "msnbc990928.seq.gz"), 50_000) for _ in range(2))
    assert np.array_equal(first.state, second.state)
