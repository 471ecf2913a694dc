import random

import pandas as pd
import pytest

import trailchain as tc
from benchmarks import calibration
from benchmarks.chains import Source, layered


def verdict(log, **options):
    found = tc.sweep(log, **options).verdict
    return found.order, found.markovian, found.limited_by


def first_order(events=30_000, states=5, length=6):
    return Source(1, states, states, 0, 5, length).draw(events, random.Random(1))


def test_a_sample_of_the_calibration_meets_every_target():
    trials = [calibration.random_trial(seed, most_events=20_000) for seed in range(20)]
    layers = [calibration.layered_trial(seed) for seed in range(4)]
    assert [rate.name for rate in calibration.rates(trials, layers) if not rate.met] == []


@pytest.mark.parametrize(("name", "order"), [("shop.csv", 2), ("search_page.txt", 3), ("news.txt", 1)])
def test_the_fixtures_get_their_true_order(cli, fixtures, name, order):
    options = ["--format", "trails"] if name.endswith(".txt") else []
    found = cli.json("sweep", fixtures / name, *options)["verdict"]
    assert (found["order"], found["markovian"] is False) == (order, order > 1)
    assert found["gain_interval"][0] <= found["gain"] <= found["gain_interval"][1]
    assert " ".join(cli.text("sweep", fixtures / name, *options).split()).endswith(found["text"])


def test_the_layered_chain_needs_data_though_its_first_orders_are_well_covered():
    sparse = tc.sweep(layered(5, 20, 3000, random.Random(0))).verdict
    assert (sparse.order, sparse.markovian, sparse.limited_by, sparse.tested_through) == (1, None, "data", 2)
    assert sparse.text.startswith("No memory found through order 2")
    assert verdict(layered(4, 4, 3000, random.Random(0))) == (4, False, None)


def test_identical_trails_dealt_round_the_folds_make_no_memory():
    """Short trails over few states repeat so often that every fold looks like the whole log."""
    sweep = tc.sweep(first_order(150_000, states=4, length=2.2))
    assert sweep.orders[3].held_out_bits < sweep.orders[1].held_out_bits
    assert (sweep.verdict.order, sweep.verdict.markovian, sweep.holdout.fold_by) == (1, True, "trail")
    assert "by trail" in str(sweep)


def test_one_user_who_goes_round_in_circles_makes_no_memory():
    trails = [*first_order(), ["s0", "s1", "s0", "s2"] * 500]
    log = pd.DataFrame([(user, state) for user, trail in enumerate(trails) for state in trail], columns=["user", "x"])
    sweep = tc.sweep(log, user="user", state="x")
    assert sweep.second_opinions.aic > 1
    assert sweep.verdict.order <= 1


def test_a_gain_that_too_few_trails_cannot_confirm_is_not_called_markovian():
    rng = random.Random(0)
    trails = [list("".join(rng.choices(["axb", "cxd"], k=size))) + rng.choices("abcdx", k=300) for size in (200, 2000)]
    sweep = tc.sweep(trails, max_order=3)
    assert (sweep.holdout.folds, sweep.orders[2].held_out_gain > 0.05) == (2, True)
    assert (sweep.verdict.markovian, sweep.verdict.limited_by) == (None, "data")


def test_order_zero_wins_although_no_trail_is_empty():
    sweep = tc.sweep(Source(0, 5, 5, 1, 100, 4).draw(30_000, random.Random(0)))
    assert sweep.orders[0].held_out_bits == pytest.approx(sweep.orders[1].held_out_bits, abs=0.002)
    assert (sweep.verdict.order, sweep.verdict.practical_order, sweep.verdict.markovian) == (0, 0, True)


@pytest.mark.parametrize(("trail", "order"), [("abcde", 1), ("abacd", 2), ("aaaab", 4)])
def test_deterministic_chains(trail, order):
    assert verdict([list(trail)] * 100) == (order, order <= 1, None)


def test_only_full_length_histories_count_as_tested():
    found = tc.sweep([list("abc")] * 300 + [list("abcdef")] * 10).verdict
    assert (found.markovian, found.tested_through, found.limited_by) == (None, 3, "data")
    assert "nearly all trails are too short, as 97% have under 4 events" in found.text


def test_a_table_of_pairs_gets_no_verdict():
    pairs = pd.DataFrame([(f"{a} {b}", 50 + 7 * a + b) for a in range(6) for b in range(6)], columns=["path", "n"])
    found = tc.sweep(pairs, path="path", weight="n").verdict
    assert (found.markovian, found.gain, found.causes) == (None, 0, ())
    assert found.text.startswith("No verdict")


def test_finding_no_effect_of_the_current_state_is_not_stated_as_a_finding(data):
    sweep = tc.sweep(data / "ga4_events_sample.parquet")
    assert sweep.orders[0].held_out_bits == pytest.approx(sweep.orders[1].held_out_bits, abs=0.05)
    assert (sweep.verdict.markovian, sweep.verdict.tested_through) == (None, 1)
    assert "was not found to help" in sweep.verdict.text


@pytest.mark.parametrize(("remembering", "size"), [(150, "negligible"), (800, "modest"), (4000, "large")])
def test_the_verdict_says_whether_the_gain_matters(remembering, size):
    rng = random.Random(0)
    habits = [[x, "hub", x.upper()] for x in rng.choices("abcd", k=remembering)]
    found = tc.sweep(first_order() + habits).verdict
    assert (found.markovian, found.size) == (False, size)
    assert ("but only just" in found.text) == (size == "negligible")


@pytest.mark.parametrize("weight", [50, 10**13])
def test_heavy_weights_at_the_highest_order(weight):
    log = pd.DataFrame({"trail": ["a x b", "c x d"], "copies": weight})
    sweep = tc.sweep(log, path="trail", weight="copies", max_order=32)
    assert (sweep.verdict.order, sweep.verdict.tested_through) == (2, 3)
    assert [row.held_out_bits for row in sweep.orders[1:4]] == pytest.approx([0.5, 0.25, 0.25], abs=0.01)


@pytest.mark.parametrize("trails", [[["a"]], [list("abab") * 500], [["a", "b"], ["b", "a"]]])
def test_tiny_logs_are_limited_by_data(trails):
    assert verdict(trails)[1:] == (None, "data")


@pytest.mark.parametrize("top", [0, 1])
def test_orders_below_two_cannot_test_for_memory(top):
    assert verdict(first_order(), max_order=top) == (top, None, "max_order")


def test_a_gain_that_has_not_stopped_points_at_the_maximum_order(fixtures):
    assert verdict(fixtures / "search_page.txt", format="trails", max_order=2) == (2, False, "max_order")


def test_the_practical_order_has_most_of_the_gain():
    rng = random.Random(0)
    common = [[x, "hub", x.upper()] for x in rng.choices("abcd", k=5000)]
    rare = [[x, "side", "door", x * 2] for x in rng.choices("pq", k=200)]
    found = tc.sweep(common + rare).verdict
    assert (found.order, found.practical_order) == (3, 2)
    assert "Order 2 gives at least 90%" in found.text


@pytest.mark.parametrize(("option", "value"), [("min_length", 6), ("top_states", 2)])
def test_a_filter_makes_memory_and_the_verdict_says_so(option, value):
    found = tc.sweep(first_order(), **{option: value}).verdict
    assert (found.order, found.markovian, found.causes[0].cause) == (1, None, "filter")
    assert found.gain_interval[0] > 0
    assert found.filters == ("--" + option.replace("_", "-"),)
    assert found.filters[0] in found.text


def test_without_holdout_there_are_the_same_in_sample_columns_alone(cli, fixtures):
    lean, full = (cli.json("sweep", fixtures / "shop.csv", *options) for options in (["--no-holdout"], []))
    assert list(lean) == ["input", "orders"]
    for row, full_row in zip(lean["orders"], full["orders"], strict=True):
        assert set(full_row) - set(row) >= {"held_out_bits", "held_out_accuracy"}
        assert row == pytest.approx({name: full_row[name] for name in row})
