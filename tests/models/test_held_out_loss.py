"""The held-out loss that every method of `fit` prints."""

import hashlib
import math
import random

import oracle
import pandas as pd
import pytest

import trailchain as tc

METHODS = [
    {"method": "best"},
    {"method": "fixed", "order": 3},
    {"method": "fixed", "order": 2, "min_count": 4},
    {"method": "budget", "budget": 12},
    {"method": "tree", "max_contexts": 150},
    {"method": "clone", "gamma": 0.3, "order": 3},
]


@pytest.fixture(scope="module")
def logs():
    """Two samples of a source without memory, in which whatever a method chooses is noise."""
    rng = random.Random(0)
    return [tc.count(oracle.random_trails(rng, 8, trails, 12), max_order=3) for trails in (700, 6000)]


@pytest.mark.parametrize("options", METHODS, ids=lambda options: "-".join(map(str, options.values())))
def test_the_printed_loss_is_that_of_new_trails(logs, options):
    model, first = tc.fit(logs[0], **options), tc.fit(logs[0], method="fixed", order=1)
    document = model.to_dict()
    ratio = model.score(logs[1]).bits_per_step / first.score(logs[1]).bits_per_step
    assert document["held_out_bits"] / document["order_1_held_out_bits"] == pytest.approx(ratio, abs=0.01)
    assert f"scores about {document['held_out_bits']:.3f} bits" in repr(model)


def test_an_unsmoothed_loss_is_that_of_each_fold_under_the_others():
    users = dict(enumerate(oracle.random_trails(random.Random(1), 3, 400)))
    fold = {user: int(hashlib.md5(str(user).encode()).hexdigest()[:8], 16) % 10 for user in users}
    bits = 0
    for held in range(10):
        known = oracle.by_context([trail for user, trail in users.items() if fold[user] != held], 2)
        steps = oracle.steps([trail for user, trail in users.items() if fold[user] == held], 2)
        bits -= sum(n * math.log2(known[h][state] / known[h].total()) for (h, state), n in steps.items())
    frame = pd.DataFrame([(user, s) for user, trail in users.items() for s in trail], columns=["user_id", "state"])
    model = tc.fit(frame, method="fixed", order=2, smoothing="none")
    assert model.details["held_out_bits"] == pytest.approx(bits / (len(frame) + len(users)))
    sparse = tc.fit(frame, method="fixed", order=6, smoothing="none")
    assert sparse.details["held_out_bits"] is None
    assert "infinite" in repr(sparse)
