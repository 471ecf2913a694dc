"""Lift, on simulated logs whose true effects are known."""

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
