import itertools
import math
import random

import numpy as np
import oracle
import pytest

import trailchain as tc
from trailchain.engine.fitters.budget import MOST_POINTS, Knapsack, budget_curve


def best_by_total(values):
    """The textbook dynamic programme: the best value of each exact total weight."""
    best = np.zeros(1)
    top = len(values) - 1
    for item in values.T:
        best = np.max([np.pad(best + v, (w, top - w), constant_values=-np.inf) for w, v in enumerate(item)], axis=0)
    return best


@pytest.mark.parametrize("seed", range(24))
def test_knapsack_equals_the_textbook_programme(seed):
    rng = np.random.default_rng(seed)
    top, items = rng.integers(1, 7), rng.choice([1, 3, 20, 400])
    rises = rng.integers(0, 4, (top, items)) ** 2 if seed % 2 else rng.random((top, items)) ** 6
    if seed % 3 == 0:  # all the value comes late, which is the worst case for the hull
        rises = rises + 40 * (np.arange(top)[:, None] == rng.integers(top // 2, top, items))
    values = np.vstack([np.zeros(items), rises.cumsum(axis=0)])
    best, knapsack = best_by_total(values), Knapsack.of(values)
    for budget in rng.integers(0, top * items + 3, 25):
        weight = knapsack.solve(budget)
        assert values[weight, np.arange(items)].sum() == pytest.approx(best[: budget + 1].max(), abs=1e-9)
        if seed % 2:
            assert weight.sum() == best[: budget + 1].argmax()
        assert weight.sum() <= budget


def state_likelihood(trails, state, order):
    if order:
        return oracle.log_likelihood(c for h, c in oracle.by_context(trails, order).items() if h[-1] == state)
    overall, own = oracle.by_context(trails, 0)[()], oracle.by_context(trails, 1)[(state,)]
    return sum(n * math.log(overall[following] / overall.total()) for following, n in own.items())


@pytest.mark.parametrize("seed", range(8))
def test_budget_equals_brute_force(seed):
    rng = random.Random(seed)
    trails = oracle.random_trails(rng, rng.randint(2, 4), rng.randint(2, 25), 6)
    counts = tc.count(trails, max_order=3)
    table = [[state_likelihood(trails, state, order) for order in range(4)] for state in counts.labels[1:]]
    choices = [
        (state_likelihood(trails, None, 1) + sum(row[k] for row, k in zip(table, orders, strict=True)), sum(orders))
        for orders in itertools.product(range(4), repeat=len(table))
    ]
    curve = {point.budget: point.log_likelihood for point in budget_curve(counts).curve}
    for budget in range(3 * len(table) + 2):
        best = max(value for value, total in choices if total <= budget)
        model = tc.fit(counts, method="budget", budget=budget, smoothing="none")
        assert model.log_likelihood == pytest.approx(best)
        assert curve[max(known for known in curve if known <= budget)] == pytest.approx(best)
        assert sum(model.details["state_orders"].values()) == min(t for value, t in choices if value > best - 1e-9)


def test_a_gain_that_needs_two_orders_at_once_is_found():
    trails = [[first, "m", "x", first.upper()] for first in "ab"] * 50
    curve = budget_curve(tc.count(trails, max_order=3))
    assert (1, 3) in [(step.from_order, step.to_order) for step in curve.upgrades if step.state == "x"]


def test_the_curve_is_bounded_and_never_below_the_fixed_orders():
    trails = oracle.random_trails(random.Random(1), 150, 3000)
    found = budget_curve(tc.count(trails, max_order=3))
    best = {point.budget: point.log_likelihood for point in found.curve}
    assert 50 < len(best) <= MOST_POINTS + 4
    assert list(best.values()) == sorted(best.values())
    for order, point in enumerate(found.fixed_orders):
        assert point.log_likelihood == pytest.approx(oracle.log_likelihood(oracle.by_context(trails, order).values()))
        assert best[point.budget] >= point.log_likelihood - 1e-6


def test_held_out_loss_shows_memory_that_is_not_there():
    counts = tc.count(oracle.random_trails(random.Random(2), 6, 400), max_order=4)
    curve = tc.fit(counts, method="budget", budget=6).details["curve"]
    assert curve[-1]["log_likelihood"] > 0.7 * curve[0]["log_likelihood"]
    assert curve[-1]["held_out_bits"] > curve[0]["held_out_bits"] - 0.05


@pytest.mark.parametrize("budget", [-1, 2.5, "3", True])
def test_an_impossible_budget_is_refused(budget):
    with pytest.raises(tc.TrailchainError, match="`budget` must be a whole number"):
        tc.fit([["a", "b"]], method="budget", budget=budget)


@pytest.mark.parametrize(("name", "order"), [("msnbc990928.seq.gz", 5), ("us_flights.ngram.gz", 4)])
def test_budget_equals_the_independent_figures(data, expected, name, order):
    counts = tc.count(data / name, format="trails", max_order=order)
    for budget, wanted in expected[name][f"budget_max_order_{order}"].items():
        model = tc.fit(counts, method="budget", budget=int(budget), smoothing="none")
        assert model.log_likelihood == pytest.approx(wanted, abs=1e-3)
