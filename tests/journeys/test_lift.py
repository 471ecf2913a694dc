"""Lift, on simulated logs whose true effects are known."""

import math
import random
import runpy
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.journeys.attribution.lift import estimate, hazards

CAMPAIGNS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "campaigns.py"))
WORLDS, STATES, GOAL, CHECKOUT = (CAMPAIGNS[name] for name in ("WORLDS", "STATES", "GOAL", "CHECKOUT"))


def rows_of(log, goal=GOAL):
    return {row["state"]: row for row in tc.attribute(log, goal, order=1).states.records()}


def holds(row, truth):
    """Within one and a half times the margin, so that one seed can serve for many states."""
    return abs(row["lift"] - truth) < 1.5 * (row["lift_high"] - row["lift"])


@pytest.mark.parametrize(
    "name",
    [
        "a chance at each step",
        "at the end, by length",
        "a leaky checkout",
        "two checkouts",
        "display follows email",
        "errors drive people away",
        "no state comes twice",
        "repeat purchases",
    ],
)
def test_lift_finds_what_was_planted_and_nothing_else(name):
    world = WORLDS[name]
    rows = rows_of(world.trails(6000, 1))
    assert rows["email"]["lift_low"] > 0 > rows["error"]["lift_high"]
    assert list(rows)[:2] == ["email", "error"]
    assert [state for state in STATES if not holds(rows[state], 6000 * world.truth(state, 40_000))] == []
    for page in CHECKOUT[:1] if world.checkout else ():
        assert (rows[page]["mandatory"], rows[page]["on_the_way"], rows[page]["lift"]) == (
            world.routes == 1,
            True,
            None,
        )


def test_a_page_within_the_checkout_is_compared_with_other_checkouts():
    log = [["home"]] * 3000 + [["home", "cart", "pay", "buy"], ["home", "cart", "pay"]] * 200
    log += [["home", "cart", "pay", "declined", "buy"]] * 20 + [["home", "cart", "pay", "declined"]] * 80
    log += [["home", "cart", "pay", "help", "buy"], ["home", "cart", "pay", "help"]] * 50
    log += [["home", "cart", "pay", "terms", "buy"], ["home", "cart", "pay", "terms"]] * 50
    declined = rows_of(log, "buy")["declined"]
    assert declined["rate_with"] > declined["rate_without"]
    assert declined["lift"] == pytest.approx(-30, abs=8)


def test_a_state_that_nobody_converts_after_loses_them_all():
    log = [
        trail[:-1] if "error" in trail and GOAL in trail else trail for trail in WORLDS["a common goal"].trails(3000, 1)
    ]
    unharmed = type(WORLDS["a common goal"])(effects={"email": 3}, rate=0.06, decides="at the end").trails(3000, 1)
    lost = sum("error" in trail and GOAL in trail for trail in unharmed)
    assert rows_of(log)["error"]["lift"] == pytest.approx(-lost, rel=0.15)


def test_a_table_of_paths_has_the_lift_of_its_trails():
    log = WORLDS["one chance, at the end"].trails(2000, 2)
    counts = Counter((" > ".join(state for state in trail if state != GOAL), GOAL in trail) for trail in log)
    paths = sorted({path for path, _ in counts})
    table = {"total_conversions": [counts[p, True] for p in paths], "total_null": [counts[p, False] for p in paths]}
    grouped, written = rows_of(pd.DataFrame({"path": paths, **table}), None), rows_of(log)
    for state in STATES:
        assert grouped[state]["lift"] == pytest.approx(written[state]["lift"], abs=0.01)


def test_users_who_repeat_themselves_add_no_certainty(walks):
    log = WORLDS["a chance at each step"].trails(2000, 3)
    once, often = (rows_of(walks.events({user: [t] * n for user, t in enumerate(log)}))["email"] for n in (1, 4))
    assert often["lift_high"] - often["lift"] > 3.2 * (once["lift_high"] - once["lift"])


def test_a_sample_of_a_large_log_gives_wider_intervals_around_the_same_lift(monkeypatch):
    log = WORLDS["a chance at each step"].trails(10_000, 4)
    whole = rows_of(log)
    monkeypatch.setattr(estimate, "CELLS", 50_000)
    monkeypatch.setattr(hazards, "MOST_PRODUCTS", 100_000)
    result = tc.attribute(log, GOAL, order=1)
    assert "rests on a sample" in result.ranking_notes()
    for row in result.states.records():
        state = row["state"]
        assert holds(row, whole[state]["lift"])
        assert row["lift_high"] - row["lift"] > whole[state]["lift_high"] - whole[state]["lift"]


def one_chance(shape, trails=6000):
    """Trails that `shape` makes of the states that they were shown, and each state's true lift."""
    rng, log, truth = random.Random(1), [], Counter()
    for _ in range(trails):
        trail = shape([state for state, (share, _) in SHOWN.items() if rng.random() < share], rng)
        chance = 0.08 * math.prod(effect for state, (_, effect) in SHOWN.items() if state in trail)
        truth.update({state: chance - chance / effect for state, (_, effect) in SHOWN.items() if state in trail})
        log.append(trail + [GOAL] * (rng.random() < chance))
    return log, truth


SHOWN = {"display": (0.7, 1), "email": (0.15, 3), "error": (0.3, 0.5)}
SHAPES = {
    "in any order": lambda shown, rng: ["home", *rng.sample(shown, len(shown))],
    "in a fixed order": lambda shown, _: ["home", *shown],
    "two states": lambda shown, _: ["home", *(state for state in shown if state != "error")],
    "a lone detour": lambda shown, _: sorted([*shown, "home", "product"], key=lambda s: (s == "error", s)),
    "a detour after browsing": lambda shown, rng: [
        *rng.choices(["news", "search", "social"], k=rng.randint(1, 5)),
        *sorted([*shown, "product"], key=lambda s: (s == "error", s)),
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_state_that_makes_a_trail_one_step_longer_has_its_own_effect(shape):
    log, truth = one_chance(SHAPES[shape])
    result = tc.attribute(log, GOAL, order=1)
    rows = {row["state"]: row for row in result.states.records()}
    assert [state for state in truth if not holds(rows[state], truth[state])] == []
    assert all(rows[state]["lift_low"] * rows[state]["lift_high"] > 0 for state in truth if state != "display")
    if shape == "in any order":
        assert abs(rows["display"]["lift"]) < 15
        assert "against the typical state" in result.ranking_notes()


def test_a_few_trails_that_convert_without_end_decide_no_lift():
    log = WORLDS["a checkout"].trails(5000, 5)
    bots = [["display", *CHECKOUT, GOAL] * 300, ["search", *CHECKOUT, GOAL] * 300]
    result, without = tc.attribute(log + bots, GOAL, order=1), rows_of(log)
    rows = {row["state"]: row for row in result.states.records()}
    assert rows["email"]["lift_low"] > 0 > rows["error"]["lift_high"]
    assert [state for state in STATES if not holds(without[state], rows[state]["lift"])] == []
    assert result.lift_leaves_out == pytest.approx(580 / result.conversions)
    assert "first 10 conversions" in result.ranking_notes()
