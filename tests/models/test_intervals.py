"""The intervals of `predict` allow for users who differ."""

import hashlib
import random
from collections import Counter, defaultdict

import duckdb
import oracle
import pandas as pd
import pytest

import trailchain as tc
from benchmarks.intervals import POPULATIONS, coverage
from trailchain.engine.models.design_effects import FEW_FOLDS


@pytest.fixture(scope="module")
def users():
    rng = random.Random(0)
    return [rng.choices("abc", [rng.random() ** 3 for _ in "abc"], k=rng.randint(1, 60)) for _ in range(120)]


def frame(users):
    return pd.DataFrame([(user, s) for user, trail in enumerate(users) for s in trail], columns=["user_id", "state"])


def effects_by_jackknife(by_fold):
    """Each next state's design effect, from a Counter for each fold."""
    whole = sum(by_fold.values(), Counter())
    n, rests = whole.total(), [whole - own for own in by_fold.values()]
    variance = {x: 0.9 * sum((rest[x] / rest.total() - c / n) ** 2 for rest in rests) for x, c in whole.items()}
    independent = {x: c * (n - c) / n**3 for x, c in whole.items()}
    pooled = sum(variance.values()) / sum(independent.values())
    return {x: max(FEW_FOLDS * max(variance[x] / independent[x], pooled), 1) for x in whole}


@pytest.mark.parametrize(
    "options",
    [{"method": "fixed", "order": 2}, {"method": "clone", "gamma": 0.15}, {"method": "tree", "max_contexts": 8}, {}],
    ids=["whole contexts", "pools", "remainders", "a lower order than was counted"],
)
def test_intervals_are_wilsons_for_the_steps_that_a_jackknife_finds(users, options, tmp_path):
    order = 2 if options else 12
    tc.fit(frame(users), max_order=order, **options).save(tmp_path / "model.duckdb")
    model = tc.load(tmp_path / "model.duckdb")
    assert options or model.order < order
    with duckdb.connect(tmp_path / "model.duckdb", read_only=True) as db:
        serving = {tuple(history): number for history, number, *_ in db.sql("from contexts").fetchall()}
    counts, predictions = defaultdict(lambda: defaultdict(Counter)), {}
    for user, trail in enumerate(users):
        fold = int(hashlib.md5(str(user).encode()).hexdigest()[:8], 16) % 10
        for (history, state), n in oracle.steps([trail], order).items():
            prediction = model.predict([s for s in history if s], mid_trail=history[0] is not None)
            predictions[serving[tuple(prediction.context)]] = prediction
            counts[serving[tuple(prediction.context)]][fold][state] += n
    checked = []
    for number, prediction in predictions.items():
        effects = effects_by_jackknife(counts[number]) if prediction.support > 50 else {}
        for row in (row for row in prediction.predictions if row.state in effects):
            # At the end of Wilson's interval, the share is 1.96 standard errors away.
            steps = 1.96**2 * row.high * (1 - row.high) / (row.high - row.probability) ** 2
            assert prediction.support / steps == pytest.approx(effects[row.state], rel=0.03)
            checked.append(effects[row.state])
    assert len(checked) > 10
    assert max(checked) > 3


def test_one_users_many_steps_count_as_one(users):
    model = tc.fit(frame([*users, ["x", "y"] * 500]), method="fixed", order=1)
    [row] = model.predict(["x"], top=1).predictions
    assert row.probability > 0.99
    assert row.low < 0.25


def test_intervals_hold_the_truth_when_a_few_users_make_half_of_the_log():
    held, if_independent, _ = coverage(POPULATIONS["Different, ten make half of the log"], 200, logs=10)
    assert held > 0.92
    assert if_independent < 0.8
