"""Lists without the end or the states seen, the scores of such lists, and the ranking of unusual trails."""

import math
import random
import statistics
from collections import Counter

import oracle
import pandas as pd
import pytest

import trailchain as tc

RNG = random.Random(7)
TRAINING = [[f"s{int(40 ** RNG.random())}" for _ in range(RNG.randint(1, 9))] for _ in range(300)]
OTHERS = [*oracle.random_trails(RNG, 45, 25), *TRAINING[:15], ["new", "new", "newer", "s1", "s1"]]


@pytest.fixture(scope="module")
def counts():
    return tc.count(TRAINING, max_order=2)


@pytest.fixture(scope="module")
def model(counts):
    return tc.fit(counts, method="fixed", order=2)


@pytest.mark.parametrize(("end", "seen"), [(True, False), (False, True), (True, True)])
def test_skipping_leaves_the_rest_of_the_list_as_it_was(model, end, seen):
    histories = [*OTHERS[-8:], [], model.labels[1:]]
    many = model.predict_many(histories, top=3, skip_end=end, skip_seen=seen)
    for number, history in enumerate(histories):
        skipped = [None] * end + list(history) * seen
        rest = [row for row in model.predict(history, top=100).predictions if row.state not in skipped][:3]
        assert model.predict(history, top=3, skip_end=end, skip_seen=seen).predictions == rest
        assert many[many.index == number]["state"].tolist() == [row.state for row in rest]


def accuracy(chances_after, steps):
    """Bits, hit@1, hit@5 and MRR@20 of a function that gives the known states' chances, likeliest first."""
    rows = []
    for trail in OTHERS:
        for place, state in enumerate([*trail, None]):
            left_out = {"all": [], "next": [None], "moves": [None, *trail[place - 1 : place]]}[steps]
            if steps == "all" or (place and state not in left_out):
                chances = chances_after(trail[:place])
                chance = chances.get(state, 1 - math.fsum(chances.values()))
                chance /= 1 - sum(chances.get(other, 0) for other in left_out)
                listed = [other for other in chances if other not in left_out][:20]
                rank = listed.index(state) + 1 if state in listed else math.inf
                rows.append((-math.log2(chance), rank == 1, rank <= 5, 1 / rank))
    return list(map(statistics.fmean, zip(*rows, strict=True)))


@pytest.mark.parametrize("steps", ["all", "next", "moves"])
def test_the_model_and_its_baselines_score_as_their_lists_do(counts, model, steps):
    first, zeroth = (tc.fit(counts, method="fixed", order=order) for order in (1, 0))
    pairs = oracle.steps(OTHERS, 1)
    scored = Counter({(a, b): n for ((a,), b), n in pairs.items() if steps == "all" or (a and b)})
    repeats = sum(n for (a, b), n in scored.items() if a == b)
    total = scored.total() - repeats * (steps == "moves")
    for log in (OTHERS, tc.count(OTHERS, max_order=2)):
        score = model.score(log, steps=steps).to_dict()
        assert score["steps"] == total
        assert score["baselines"]["repeat_last"]["hit_at_1"] == repeats * (steps != "moves") / total
        rows = {"model": score, **score["baselines"]}
        for name, chances_after in {
            "model": lambda history: listed(model, history),
            "order_1": lambda history: listed(first, history),
            "commonest": lambda history: listed(zeroth, history),
        }.items():
            found = [rows[name][key] for key in ("bits_per_step", "hit_at_1", "hit_at_5", "mrr_at_20")]
            assert found == pytest.approx(accuracy(chances_after, steps), rel=2e-3 if name != "model" else 1e-6), name


def listed(model, history):
    return {row.state: row.probability for row in model.predict(history, top=100).predictions}


def test_the_commands_take_the_options(cli, fixtures):
    model, log = fixtures / "format-2" / "model.duckdb", fixtures / "shop.csv"
    rows = cli.json("predict", model, "home", "search", "--skip-end", "--skip-seen", "--top", 20)["predictions"]
    assert {row["state"] for row in rows} == set(tc.load(model).labels) - {None, "home", "search"}
    assert "repeat last" in cli.text("score", model, log, "--steps", "moves")
    assert "Choose from all, next, moves" in cli.error("score", model, log, "--steps", "some")
    assert "whole trails" in cli.error("score", model, log, "--steps", "next", "--per-trail")
    assert cli.json("mine", model, "home", "search", "--threads", 1) == cli.json("mine", model, "home", "search")
    with pytest.raises(tc.TrailchainError, match="leaves no step"):
        tc.load(model).score([["home"], ["home", "home"]], steps="moves")


def test_the_trails_of_a_path_table_have_whole_copies(model, tmp_path):
    (tmp_path / "paths.txt").write_text("s1,s2,3\ns1,s2,4\ns2,1\n")
    score = model.score(tmp_path / "paths.txt", separator=",", format="trails", trailing_count=True, per_trail=True)
    assert sum(score.trails.columns["copies"]) == 8
    assert "copies" in repr(score)


def visits(rng, trails):
    """A server log's: mostly single pages, some of them rare."""
    return [[f"p{int(300 ** rng.random())}" for _ in range(int(rng.paretovariate(1.8)))] for _ in range(trails)]


@pytest.mark.parametrize("learnt", [True, False], ids=["too predictable", "too surprising"])
def test_bots_lead_and_single_pages_do_not(learnt):
    people = visits(random.Random(0), 3000)
    bots = [["p200", "p201"] * 40, ["p250"] * 2000, ["p270", "p280", "p290"] * 100]
    model = tc.fit(people + bots * learnt, max_order=2)
    frame = pd.DataFrame(
        [(user, s) for user, trail in enumerate(people + bots) for s in trail], columns=["user_id", "state"]
    )
    rows = model.score(frame, per_trail=True).to_dict()["trails"]
    assert sorted(row["trail"] for row in rows[:3]) == bots
    assert all((row["unusualness"] < 0) == learnt for row in rows[:3])


def test_ordinary_trails_of_any_length_are_about_standard_normal():
    rng = random.Random(1)
    pages = [f"p{number}" for number in range(12)]
    trails = [rng.choices(pages, range(1, 13), k=1 + int(rng.expovariate(0.1))) for _ in range(4000)]
    table = tc.fit(trails[:2000], method="fixed", order=1).score(trails[2000:], per_trail=True).to_pandas()
    table = table.loc[table.index.repeat(table["copies"])]
    for _, part in table.groupby(pd.cut(table["steps"], [0, 3, 15, 1000]), observed=True):
        assert part["unusualness"].mean() == pytest.approx(0, abs=0.15)
        assert part["unusualness"].std() == pytest.approx(1, abs=0.15)
