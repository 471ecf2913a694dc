"""Adaptive models and goals, as `predict`, `score`, files and `export` use them."""

import math
import pickle
import random
import shutil

import duckdb
import pandas as pd
import pytest

import trailchain as tc


def shop(seed, users, items=30):
    """Users go back to what they have seen, leave sooner on a phone, and buy more once they have seen the offer."""
    rng, rows = random.Random(seed), []
    for user in range(users):
        device, trail = rng.choice(["phone", "desk"]), []
        while not trail or rng.random() > (0.35 if device == "phone" else 0.08):
            if trail and rng.random() < (0.2 if "offer" in trail else 0.02):
                trail.append("buy")
            elif trail and rng.random() < 0.4:
                trail.append(rng.choice(trail))
            else:
                trail.append("offer" if rng.random() < 0.1 else f"item {rng.randrange(items)}")
        rows += [(f"u{user}", 1_700_000_000 + 9 * place, state, device) for place, state in enumerate(trail)]
    return pd.DataFrame(rows, columns=["user_id", "ts", "page", "device"])


@pytest.fixture(scope="module")
def model():
    return tc.fit(shop(0, 1500), method="adaptive", given=["device", "dwell"], goal="buy", max_order=2)


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    model.save(file := tmp_path_factory.mktemp("additions") / "model.duckdb")
    return file


LATER = shop(1, 40, items=36)  # with items that the model has never seen
TRAILS = {user: (rows["page"].tolist(), rows["device"].iloc[0]) for user, rows in LATER.groupby("user_id")}


def listed(model, history, device, **options):
    prediction = model.predict(history, top=100, given={"device": device}, **options)
    return {row.state: row.probability for row in prediction.predictions}


@pytest.mark.parametrize("steps", ["all", "moves"])
def test_score_agrees_with_predict(model, steps):
    assert model.additions.given == ("device",)
    bits, reciprocals = [], []
    for trail, device in TRAILS.values():
        for place, state in enumerate([*trail, None]):
            left_out = [None, *trail[place - 1 : place]] if steps == "moves" else []
            if steps == "all" or (place and state not in left_out):
                chances = listed(model, trail[:place], device)
                assert 0.99 < sum(chances.values()) < 1
                chance = chances.get(state, 1 - math.fsum(chances.values()))
                bits.append(-math.log2(chance / (1 - sum(chances[other] for other in left_out))))
                first = [other for other in chances if other not in left_out][:20]
                reciprocals.append(1 / (first.index(state) + 1) if state in first else 0)
    score = model.score(LATER, steps=steps)
    assert score.steps == len(bits)
    assert score.bits_per_step == pytest.approx(sum(bits) / len(bits), rel=1e-3)
    assert score.mrr_at_20 == pytest.approx(sum(reciprocals) / len(bits), rel=1e-2)
    assert score.bits_per_step < score.baselines["order_1"].bits_per_step


def test_short_lists_are_the_start_of_long_ones(model):
    frame = pd.DataFrame(list(TRAILS.values()), columns=["history", "device"])
    many = model.predict_many(frame, top=3, skip_end=True, skip_seen=True)
    for number, (trail, device) in enumerate(TRAILS.values()):
        chances = listed(model, trail, device)
        assert list(chances.values()) == sorted(chances.values(), reverse=True)
        rest = [chance for state, chance in chances.items() if state not in [None, *trail]]
        assert many.loc[number, "probability"].tolist() == pytest.approx(rest[:3])
        assert many.loc[number, "chance"].tolist() == [model.predict(trail).chance] * 3


def test_the_given_value_and_the_trail_so_far_matter(model):
    ends = [
        sum(listed(model, ["item 0", f"item {item}"], device)[None] for item in range(30)) / 30
        for device in ("phone", "desk")
    ]
    assert ends[0] > 2 * ends[1]
    chances = model.predict_many([[first, f"item {n}"] for n in range(30) for first in ("offer", "item 0")], top=1)
    assert chances["chance"][::2].mean() > 1.3 * chances["chance"][1::2].mean()


def test_the_goal_is_scored_on_every_event_before_it(model):
    score, losses = model.score(LATER, per_trail=True).to_dict(), []
    for row in score["trails"]:
        trail = TRAILS[row["user_id"]][0]
        assert row["chance"] == (None if "buy" in trail else pytest.approx(model.predict(trail).chance))
        chances = [model.predict(trail[: place + 1]).chance for place in range([*trail, "buy"].index("buy"))]
        losses += [-math.log2(chance if "buy" in trail else 1 - chance) for chance in chances]
    assert list(score["goal"]) == ["steps", "bits", "auc", "calibration_error"]
    assert (score["goal"]["steps"], score["goal"]["bits"]) == (len(losses), pytest.approx(sum(losses) / len(losses)))
    doubled = model.score(LATER.assign(w=2), weight="w")
    assert (doubled.goal.steps, doubled.goal.bits) == (2 * len(losses), pytest.approx(score["goal"]["bits"]))
    assert doubled.bits_per_step == pytest.approx(score["bits_per_step"], rel=1e-5)


def test_files_and_pickles_keep_both_parts(cli, model, file, tmp_path):
    expected = model.predict(["new", "offer", "item 2"], given={"device": "phone"})
    for copy in (tc.load(file), pickle.loads(pickle.dumps(model))):
        assert copy.predict(["new", "offer", "item 2"], given={"device": "phone"}) == expected
        assert copy.to_dict() == model.to_dict()
    assert cli.json("predict", file, "new", "offer", "item 2", "--given", "device=phone") == expected.to_dict()
    LATER.rename(columns={"device": "DEVICE"}).to_csv(tmp_path / "later.csv", index=False)
    assert cli.json("score", file, tmp_path / "later.csv")["bits_per_step"] == pytest.approx(
        model.score(tc.trails(LATER, carry="device")).bits_per_step
    )


def test_only_a_model_with_additions_is_too_new_for_older_versions(file, tmp_path):
    tc.fit(LATER).save(tmp_path / "chain.duckdb")
    assert [tc.sql(one, "select format from about").rows for one in (tmp_path / "chain.duckdb", file)] == [
        [(2,)],
        [(3,)],
    ]


def test_what_would_give_the_chain_alone_is_refused(cli, model, file, tmp_path):
    for command, *rest in [["simulate"], ["states"], ["mine"], ["mine", "offer"], ["export", "-o", tmp_path]]:
        assert f"`{command}` cannot give them" in cli.error(command, file, *rest)
    assert "next_states cannot give them" in cli.error("sql", file, "from next_states(['offer'])")
    assert "chain_probability" in cli.text("sql", file, "from transitions limit 1")
    with pytest.raises(tc.TrailchainError, match="adaptive"):
        model.transition_matrix()


def test_mistakes_are_named(model):
    counts = tc.count(LATER)
    for words, call in [
        ("whole trails", lambda: tc.fit(counts, method="adaptive")),
        ("whole trails", lambda: tc.fit(counts, goal="buy")),
        ("whole trails", lambda: model.score(counts)),
        ("goes with `method` adaptive", lambda: tc.fit(LATER, given="device")),
        ("`given`.*colour", lambda: tc.fit(LATER, method="adaptive", given="colour")),
        ("expression of the event's row", lambda: tc.fit(LATER, method="adaptive", given="(select 1)")),
        ("needs a time", lambda: tc.fit([["a", "b"]], method="adaptive", given="dwell")),
        ("goes with `goal`", lambda: tc.fit(LATER, horizon="1h")),
        ("No trail has 1 ?h", lambda: tc.fit(LATER, goal="buy", horizon="1h")),
        ("never occurs", lambda: tc.fit(LATER, goal="sell")),
        ("`given`.*device", lambda: model.score(LATER.drop(columns="device"))),
        ("carry='device'", lambda: model.score(tc.trails(LATER))),
        ("not given the column 'colour'", lambda: model.predict(["offer"], given={"colour": "red"})),
    ]:
        with pytest.raises(tc.TrailchainError, match=words):
            call()


@pytest.mark.parametrize(
    "edit",
    [
        "delete from adaptive_table where rowid > 5",
        "update adaptive_table set value = 'nan'",
        "drop table goal_table",
        "update goal_table set state1 = 999",
        """update about set metadata = replace(metadata, '"device"', '"(from read_text(''x''))"')""",
    ],
)
def test_damaged_additions_are_refused(cli, file, tmp_path, edit):
    with duckdb.connect(copy := shutil.copyfile(file, tmp_path / "model.duckdb")) as db:
        db.execute(edit)
    assert "damaged" in cli.error("predict", copy, "offer")


def test_a_goals_score_does_not_depend_on_the_order_of_the_trails():
    trails = [trail for trail, _ in TRAILS.values()]
    chain = tc.fit(trails, goal="buy", max_order=1)
    scores = [chain.score(random.Random(seed).sample(trails, len(trails))).goal for seed in range(5)]
    assert scores == scores[:1] * 5


def test_a_goal_stays_out_of_the_pooled_states_in_later_logs(tmp_path):
    log = shop(2, 300).replace({"page": {"item 7": "rare goal"}})
    tc.fit(log, goal="rare goal", top_states=2, max_order=1).save(tmp_path / "model.duckdb")
    model = tc.load(tmp_path / "model.duckdb")
    assert model.predict(["offer", "rare goal"]).chance == 1
    score = model.score(log)
    assert score.goal.auc is not None
    assert model.score(tc.trails(log, top_states=2)).goal == score.goal
    assert model.simulate(5).trails


def test_a_value_that_the_model_cannot_use_is_pointed_out(cli, file):
    assert "does not use 'dwell'" in cli.run("predict", file, "offer", "--given", "dwell=3").stderr
    assert "does not use" not in cli.run("predict", file, "offer", "--given", "device=phone").stderr


def test_a_pause_that_gives_the_step_away_is_doubted_and_must_be_a_number():
    slow = random.Random(0).choices([0, 1], k=600)
    visits = [[("a", 0), ("b", 5 + 60 * late), ("cd"[late], 99)] for late in slow]
    rows = [(user, page, 1_700_000_000 + second) for user, visit in enumerate(visits) for page, second in visit]
    model = tc.fit(pd.DataFrame(rows, columns=["user_id", "page", "ts"]), method="adaptive", given="dwell")
    assert "filled in after" in " ".join(str(model).split())
    assert model.predict(["a", "b"], given={"dwell": "70"}).predictions[0].state == "d"
    with pytest.raises(tc.TrailchainError, match="number of seconds"):
        model.predict(["a", "b"], given={"dwell": "1m"})
