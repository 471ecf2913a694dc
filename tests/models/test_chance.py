"""The chance of reaching a goal, against plain Python and against logs whose true chances are known."""

import math
import random
from collections import Counter

import numpy as np
import pytest

import trailchain as tc
from trailchain.engine.models.goal import learning, outcomes
from trailchain.engine.models.goal.chance import ANY, GoalChance
from trailchain.engine.models.goal.histories import BANDS
from trailchain.engine.models.goal.names import with_goals
from trailchain.engine.models.goal.quality import GoalScore


def learnt(log, goal="buy", **options):
    read, goals = with_goals(tc.trails(log, **options), goal)
    return learning.learn_chance(read, goals), read.labels.index


def remembering(trails, seed=0):
    """A trail that opens with a coupon buys 60% of the time, and any other 10%, however far back that was."""
    rng, log = random.Random(seed), []
    for _ in range(trails):
        first = rng.choice(["coupon", "home"])
        buys = rng.random() < (0.6 if first == "coupon" else 0.1)
        log.append([first, *rng.choices("abc", k=rng.randint(4, 7)), *["buy", "a"] * buys])
    return log


def plain_chance(chance, history):
    def band(count):
        return max(band for band in BANDS if band <= count)

    padded, visits = [0, 0, *history], Counter(history)
    facts = {"state1": padded[-1], "state2": padded[-2], "state3": padded[-3], "first": history[0]}
    facts |= {"length": band(len(history)), "repeats": band(visits[history[-1]]), "variety": band(len(visits))}
    odds = chance.base
    for values in zip(*chance.table.values(), strict=True):
        row = dict(zip(chance.table, values, strict=True))
        visited = row["visited"] == ANY or visits[row["visited"]] >= max(row["times"], 1)
        odds += row["weight"] * (visited and all(row[name] in (ANY, value) for name, value in facts.items()))
    return 1 / (1 + math.exp(-odds))


def test_it_remembers_what_a_trail_has_visited():
    chance, number = learnt(remembering(4000))
    assert chance.after([number(state) for state in ["coupon", *"abca"]]) == pytest.approx(0.6, abs=0.04)
    assert chance.after([number(state) for state in ["home", *"abca"]]) == pytest.approx(0.1, abs=0.04)
    assert chance.after([]) == pytest.approx(np.mean(["buy" in trail for trail in remembering(4000)]))
    assert chance.after([number("home"), number("buy"), number("a")]) == 1
    assert 0.1 < chance.after([999, 1000]) < 0.6
    assert 0.1 < chance.after([number("a")], mid_trail=True) < 0.6


def test_a_state_that_comes_late_keeps_its_own_rate_when_the_start_is_unknown():
    rng = random.Random(4)
    log = [["home"] * 3 + ["cart"] + ["buy"] * (rng.random() < 0.5) for _ in range(1000)] + [["cart"], ["home"]] * 200
    chance, number = learnt(log)
    assert chance.after([number("cart")], mid_trail=True) == pytest.approx(500 / 1200, abs=0.04)
    assert chance.after([number("cart")]) < 0.1


def test_it_finds_nothing_in_noise():
    rng = random.Random(1)
    log = [
        [*map(str, rng.choices(range(60), k=rng.randint(1, 30))), *["buy"] * (rng.random() < 0.2)] for _ in range(900)
    ]
    chance, number = learnt(log)
    chances = [chance.after([number(state) for state in trail[:-1]]) for trail in log[:100] if trail[1:]]
    assert np.std(chances) < 0.03


def test_every_term_adds_up_as_its_table_says(monkeypatch):
    monkeypatch.setattr(learning, "EVIDENCE", -math.inf)
    chance, _ = learnt(remembering(300))
    assert len(chance.terms) == len(learning.TERMS)
    rng, states = random.Random(2), [state for state in range(1, chance.states + 2) if state not in chance.goals]
    trails = [rng.choices(states, k=rng.randint(1, 12)) for _ in range(12)]
    expected = [plain_chance(chance, trail[:stop]) for trail in trails for stop in range(1, len(trail) + 1)]
    restored = GoalChance.from_json(chance.to_json(), chance.table)
    assert restored.along(np.concatenate(trails), np.array(list(map(len, trails)))) == pytest.approx(expected)
    assert [restored.after(trail) for trail in trails] == pytest.approx([plain_chance(chance, t) for t in trails])
    with pytest.raises(ValueError, match="malformed"):
        GoalChance.from_json(chance.to_json(), {**chance.table, "state1": chance.table["state1"] + 99})


def test_a_large_log_is_sampled(monkeypatch):
    monkeypatch.setattr(outcomes, "MOST_DISTINCT_EVENTS", 10_000)
    chance, number = learnt(remembering(6000))
    assert chance.after([number("coupon"), number("a")]) == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("log", [[["buy"]], [["a", "buy"]], [["buy", "a"], ["a"]], [["a", "buy"], ["b"]]])
def test_tiny_logs_give_chances(log):
    chance, _ = learnt(log)
    assert 0 < chance.after([chance.states + 1]) < 1


def test_scores_match_their_definitions():
    rng = np.random.default_rng(3)
    chance, weight = rng.integers(1, 40, 60) / 41, rng.integers(1, 4, 60)
    reached = rng.random(60) < chance
    steps = list(zip(np.repeat(chance, weight), np.repeat(reached, weight), strict=True))
    pairs = [(p > q) + (p == q) / 2 for p, hit in steps if hit for q, other in steps if not other]
    gaps = [sum(p - hit for p, hit in steps if int(p * 10) == tenth) for tenth in range(10)]
    score = GoalScore.of(chance, reached, weight)
    assert score.bits == pytest.approx(np.mean([-math.log2(p if hit else 1 - p) for p, hit in steps]))
    assert (score.auc, score.calibration_error) == pytest.approx((np.mean(pairs), np.abs(gaps).sum() / len(steps)))
    assert GoalScore.of(chance, reached | True, weight).auc is None


def test_a_well_seen_state_keeps_its_rate_beside_many_that_never_convert():
    rng = random.Random(5)
    log = [[f"dead end {rng.randrange(20)}"] for _ in range(6000)]
    log += [["pay"] + ["buy"] * (number % 4 > 0) for number in range(300)]
    log += [["home"] + ["buy"] * (number % 10 == 0) for number in range(3000)]
    chance, number = learnt(log)
    assert chance.after([number("pay")], mid_trail=True) == pytest.approx(0.75, abs=0.03)
    assert chance.after([number("pay")]) == pytest.approx(0.75, abs=0.03)
