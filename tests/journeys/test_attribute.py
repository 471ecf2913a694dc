import random
from collections import Counter

import numpy as np
import oracle
import pandas as pd
import pytest

import trailchain as tc


def cut(trails, goals):
    return [trail[: next((place + 1 for place, s in enumerate(trail) if s in goals), None)] for trail in trails]


def value_iteration(trails, goals, order, dead=None):
    """For each history, the chance of a goal, and that times the steps to it."""
    contexts = oracle.by_context(cut(trails, goals), order)
    values, change = dict.fromkeys(contexts, (0.0, 0.0)), 1
    while change > 1e-14:
        change = 0
        for history, counts in contexts.items():
            onward = [
                (n / counts.total(), *values[(*history[1:], s)]) for s, n in counts.items() if s not in (None, dead)
            ]
            new = sum(p * chance for p, chance, _ in onward), sum(p * (chance + steps) for p, chance, steps in onward)
            new = (1.0, 0.0) if history[-1] in goals else new
            change = max(change, abs(new[0] - values[history][0]), abs(new[1] - values[history][1]) / 100)
            values[history] = new
    return values


def by_state(result, column):
    return {row["state"]: row[column] for row in result.states.records()}


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("states", "goals"), [(4, ["s0"]), (7, ["s1", "s2"]), (20, ["s3"])])
def test_chances_steps_and_removal_effects_equal_value_iteration(order, states, goals):
    trails = oracle.random_trails(random.Random(states), states, 60)
    result = tc.attribute(trails, goals, order=order)
    values, start = value_iteration(trails, goals, order), (None,) * order
    assert result.conversion_rate == pytest.approx(values[start][0], abs=1e-12)
    assert result.steps == pytest.approx(values[start][1] / values[start][0], abs=1e-9)
    for state, effect in by_state(result, "removal_effect").items():
        without = value_iteration(trails, goals, order, state)[start][0]
        assert effect >= 0
        assert effect == pytest.approx(1 - without / values[start][0], abs=1e-9)
    for history, (chance, _) in values.items():
        outlook = result.after([s for s in history if s], mid_trail=None not in history)
        assert outlook.chance == pytest.approx(chance, abs=1e-9)


def test_a_states_chance_is_the_mean_over_its_visits():
    trails = oracle.random_trails(random.Random(1), 5, 200)
    values, contexts = value_iteration(trails, ["s0"], 3), oracle.by_context(cut(trails, ["s0"]), 3)
    for state, chance in by_state(tc.attribute(trails, "s0", order=3), "chance").items():
        visits = {history: counts.total() for history, counts in contexts.items() if history[-1] == state}
        assert chance == pytest.approx(sum(n * values[h][0] for h, n in visits.items()) / sum(visits.values()))


@pytest.mark.parametrize(
    ("trails", "order"),
    [
        ([["a", "b"] * 100_000 + ["c", "goal"], ["d", "goal"], ["c"]], 2),
        ([[*(str(n) for n in random.Random(0).choices(range(8), k=3000)), "a", "c", "goal"], ["d", "goal"]], 12),
    ],
    ids=["tight loop", "long path"],
)
def test_walks_that_iteration_is_slow_on_stay_exact(trails, order):
    effects = by_state(tc.attribute(trails, "goal", order=order), "removal_effect")
    assert [effects[state] for state in "acd"] == pytest.approx([0.5] * 3, abs=1e-9)


def test_credit_by_every_rule_sums_to_the_conversions_and_their_value(walks):
    rng = random.Random(2)
    users = {user: walks.trails(rng, walks.chain(0), 2) for user in range(200)}
    events = walks.events(users)
    events["revenue"] = [rng.randrange(1000) / 8 for _ in events.index]
    result = tc.attribute(events, ["s0", "s1"], order=2, value="revenue")
    credit, total = {name: Counter() for name in ("first_touch", "last_touch", "linear")}, Counter()
    for _, trail in events.groupby(["user_id", "session_id"]):
        *touches, last = cut([trail["page"].tolist()], ["s0", "s1"])[0]
        if last in ("s0", "s1"):
            worth = trail["revenue"].iloc[len(touches)]
            total.update(conversions=1, value=worth)
            for rule, states in zip(credit, (touches[:1], touches[-1:], touches), strict=True):
                for state in states:
                    credit[rule].update({(state, ""): 1 / len(states), (state, "_value"): worth / len(states)})
    for name, amount in total.items():
        assert sum(by_state(result, name).values()) == pytest.approx(amount, rel=1e-12)
    for rule, amounts in credit.items():
        for (state, suffix), amount in amounts.items():
            assert by_state(result, rule + suffix)[state] == pytest.approx(amount)


def test_every_run_gives_the_same_digits_whatever_the_threads_and_row_order(fixtures):
    events = pd.read_csv(fixtures / "shop.csv", dtype=str)
    first = tc.attribute(events, "purchase", threads=1).to_dict()
    assert tc.attribute(events.sample(frac=1, random_state=0), "purchase", threads=3).to_dict() == first
    assert (first["order"], first["order_from"]) == (2, "verdict")


def test_an_attribution_table_equals_its_trails_written_out(tmp_path):
    table = tmp_path / "paths.csv"
    table.write_text("path,total_conversions,total_conversion_value,total_null\na > b,3,30,5\nb,1,2.5,9\nc > a,0,0,4\n")
    trails = [["a", "b", "x"]] * 3 + [["a", "b"]] * 5 + [["b", "x"]] + [["b"]] * 9 + [["c", "a"]] * 4
    result, written = tc.attribute(table, order=1), tc.attribute(trails, "x", order=1)
    assert (result.conversions, result.value) == (4, 32.5)
    for column in ("removal_effect", "conversions", "linear"):
        assert by_state(result, column) == pytest.approx(by_state(written, column))


@pytest.mark.parametrize("sessions", [None, 3], ids=["trails", "users who repeat themselves"])
def test_intervals_are_as_wide_as_the_spread_between_logs(walks, sessions):
    rng, chain = random.Random(3), walks.chain(1, states=4, end=0.4)
    rows = []
    for _ in range(30):
        trails = walks.trails(rng, chain, 400)
        log = walks.events({user: [trail] * sessions for user, trail in enumerate(trails)}) if sessions else trails
        rows += tc.attribute(log, "s0", order=1).states.records()
    frame = pd.DataFrame(rows)
    for name in ("removal_effect", "chance"):
        error = ((frame[f"{name}_high"] - frame[f"{name}_low"]) / 4).groupby(frame["state"]).mean()
        assert 0.8 < np.mean(error / frame.groupby("state")[name].std()) < 1.25


def test_the_histories_that_matter_are_listed_and_none_on_a_memoryless_log(fixtures):
    histories = tc.attribute(fixtures / "shop.csv", "purchase").histories.records()
    assert histories[0]["history"] == ["reviews", "cart"]
    assert histories[-1]["history"] == ["checkout", "cart"]
    assert not len(tc.attribute(fixtures / "news.txt", "weather", order=3, format="trails").histories)


@pytest.mark.parametrize("grouping", ["state,group\nhome,browse\n", "pattern,group\n^h,browse\n", None])
def test_a_goal_is_kept_out_of_the_leftovers(cli, fixtures, tmp_path, grouping):
    (tmp_path / "map.csv").write_text(grouping or "")
    options = ["--map", tmp_path / "map.csv"] if grouping else ["--top-states", 2]
    command = ["attribute", fixtures / "shop.csv", "--goal", "purchase", "--order", 1]
    grouped = cli.json(*command, *options)
    assert grouped["conversion_rate"] == cli.json(*command)["conversion_rate"]
    assert "(other)" in [row["state"] for row in grouped["states"]]


def test_a_goal_inside_a_group_is_refused_and_the_group_accepted(cli, fixtures, tmp_path):
    (tmp_path / "map.csv").write_text("state,group\ncheckout,buy\npurchase,buy\n")
    command = ["attribute", fixtures / "shop.csv", "--order", 1]
    assert "in the group 'buy'" in cli.error(*command, "--goal", "purchase", "--map", tmp_path / "map.csv")
    both = cli.json(*command, "--goal", "checkout", "--goal", "purchase")
    assert cli.json(*command, "--goal", "buy", "--map", tmp_path / "map.csv")["conversions"] == both["conversions"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--goal", "purchse"], "never occurs in this log. Did you mean 'purchase'"),
        ([], "Name the goal state with --goal"),
        (["--goal", "cart", "--order", 0], "between 1 and"),
        (["--goal", "cart", "--after", "nowhere"], "No trail visits 'nowhere'"),
        (["--goal", "cart", "--where", "page = 'cart'"], "begins there"),
    ],
)
def test_a_mistake_is_named(cli, fixtures, options, words):
    assert words in cli.error("attribute", fixtures / "shop.csv", *options)


def test_trails_that_are_already_read_are_left_as_they_were(fixtures):
    trails = tc.trails(fixtures / "shop.csv")
    before = oracle.trails_of(trails)
    assert tc.attribute(trails, "cart", order=1).conversions == sum("cart" in trail for trail in before)
    assert oracle.trails_of(trails) == before


def test_a_goal_is_kept_out_of_the_leftovers_of_trails_already_read(fixtures):
    read = tc.trails(fixtures / "shop.csv", top_states=2)
    before = tc.sweep(read, max_order=1).to_dict()
    assert tc.attribute(read, "purchase", order=1).conversions == 371
    assert tc.sweep(read, max_order=1).to_dict() == before


def test_an_attribution_table_gives_no_value_to_another_goal(tmp_path):
    table = tmp_path / "paths.csv"
    table.write_text("path,total_conversions,total_conversion_value,total_null\na > b,3,30,5\n")
    assert (tc.attribute(table, order=1).value, tc.attribute(table, "b", order=1).value) == (30, None)
