"""predict, score, simulate and states."""

import io
import itertools
import math
import random
from collections import Counter, defaultdict

import oracle
import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.base import threads
from trailchain.engine.models import score as score_module


def listed(model, history, **options):
    return {row.state: row.probability for row in model.predict(history, top=100, **options).predictions}


def new_trails(seed=99):
    return oracle.random_trails(random.Random(seed), 6, 40, 6)


def score_by_predicting(model, trails):
    """Bits of each trail, and each step's rank, or None where `predict` does not list the state."""
    bits, ranks = [], []
    for trail in trails:
        bits.append(0)
        for place, state in enumerate([*trail, None]):
            chances = listed(model, trail[:place])
            chance = chances.get(state, 0) if state in model.labels else round(1 - math.fsum(chances.values()), 14)
            bits[-1] -= math.log2(chance) if chance > 0 else -math.inf
            ranks.append(list(chances).index(state) if state in chances else None)
    return bits, ranks


def assert_score_agrees_with_predict(model, trails):
    bits, ranks = score_by_predicting(model, trails)
    for score in (model.score(trails), model.score(tc.count(trails, max_order=4))):
        assert score.steps == len(ranks)
        assert score.bits_per_step == pytest.approx(sum(bits) / len(ranks), rel=1e-5)
        assert score.hit_at_1 == pytest.approx(ranks.count(0) / len(ranks))
        assert score.hit_at_5 == pytest.approx(sum(rank in range(5) for rank in ranks) / len(ranks))
        if not score.impossible_steps:
            assert score.unknown_steps == ranks.count(None)
            known = [len(model.labels) if rank is None else rank for rank in ranks]
            assert score.rank_error == pytest.approx(sum(known) / len(ranks))


def test_score_agrees_with_predict(case, monkeypatch):
    monkeypatch.setattr(threads, "CHUNK", 50)
    assert_score_agrees_with_predict(case.model, new_trails())


@pytest.mark.parametrize("options", [{}, {"min_count": 3}, {"min_count": 3, "smoothing": "none"}, {"min_count": 999}])
def test_ranks_are_exact_on_a_sparse_log(options):
    rng = random.Random(5)
    trails = [[f"s{int(40 ** rng.random())}" for _ in range(rng.randint(1, 9))] for _ in range(360)]
    assert_score_agrees_with_predict(tc.fit(trails[:300], method="fixed", order=3, **options), trails[280:])


def test_predict_uses_the_longest_context_and_its_counts(case):
    raw = case.raw_counts()
    for trail in case.trails[:10]:
        for place in range(len(trail) + 1):
            context = case.match((None, *trail[:place]))
            counts, prediction = raw[case.pool.get(context, context)], case.model.predict(trail[:place], top=100)
            assert (tuple(prediction.context), prediction.support) == (context, counts.total())
            assert {row.state: row.count for row in prediction.predictions if row.count} == counts
            assert all(0 <= row.low <= row.probability <= row.high <= 1 for row in prediction.predictions)
            assert case.model.predict(trail[:place], top=2).predictions == prediction.predictions[:2]


def test_pooled_contexts_predict_alike(case):
    predictions = defaultdict(list)
    for context, pool in case.pool.items():
        history = context[1:] if context[0] is None else ["never seen", *context]
        predictions[pool].append(case.model.predict(history).predictions)
    assert all(alike == [alike[0]] * len(alike) for alike in predictions.values())


def test_mid_trail_predictions_follow_the_raw_counts():
    """Among distinct two-step histories b is the usual successor of a, but among steps c is."""
    trails = [["x", "a", "c"]] * 300 + [[f"y{n}", "a", "b"] for n in range(30)]
    model = tc.fit(trails, method="fixed", order=2)
    assert listed(model, ["a"], mid_trail=True)["c"] == pytest.approx(300 / 330, abs=0.03)
    assert 0.99 < sum(listed(model, ["a"], mid_trail=True).values()) < 1
    assert model.predict(["a"], mid_trail=True).support == 330


def test_the_interval_is_wilsons():
    model = tc.fit([["a", "b"]] * 81 + [["a", "c"]] * 182, method="fixed", order=1, smoothing="none")
    row = model.predict(["a"]).predictions[1]
    assert (row.low, row.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_unseen_states_are_named_and_cost_a_finite_loss():
    model = tc.fit([["a", "b"]] * 20)
    score = model.score([["a", "new", "b"]])
    assert (score.unknown_steps, score.unknown_examples) == (1, ["new"])
    assert math.isfinite(score.bits_per_step)
    assert model.predict(["new", "a"]).unknown_states == ["new"]


def test_a_history_is_read_as_the_log_was():
    trails = [[1, 1, 2, 3], [1, 2, 4], [1, 2, 2, 5]] * 5
    model = tc.fit(trails, method="fixed", order=2, top_states=2, drop_self_loops=True)
    assert model.predict([1, "2", 2, 77]).context == ["2", "(other)"]
    assert model.score([[1, 1, 9]]).bits_per_step == model.score([[1, 3]]).bits_per_step
    assert model.score([[1, 1, 9]]).steps == 3
    with pytest.raises(tc.TrailchainError, match="list of states"):
        model.predict("12")
    with pytest.raises(tc.TrailchainError, match="differ in `drop_self_loops`"):
        model.score(tc.count(trails))


def test_counts_are_grouped_as_the_model_is():
    model = tc.fit(new_trails(1), top_states=3)
    assert model.score(tc.count(new_trails())).bits_per_step == pytest.approx(model.score(new_trails()).bits_per_step)
    with pytest.raises(tc.TrailchainError, match="differ in their sets of top states"):
        model.score(tc.count(new_trails(), top_states=2))


@pytest.mark.parametrize("order", range(4))
def test_the_hit_rate_on_the_training_log_is_that_of_lemma_10(order):
    trails = new_trails()
    contexts = oracle.by_context(trails, order).values()
    model = tc.fit(trails, method="fixed", order=order, smoothing="none")
    score = model.score(trails)
    assert score.hit_at_1 * score.steps == pytest.approx(sum(max(counts.values()) for counts in contexts))
    assert score.bits_per_step * score.steps * math.log(2) == pytest.approx(-model.log_likelihood)


def test_pruned_mass_backs_off_even_without_smoothing():
    trails = [["a", "b"]] * 6 + [["a", "c"]] * 2 + [["c"]] * 5
    model = tc.fit(trails, method="fixed", order=1, min_count=5, smoothing="none")
    assert listed(model, ["a"])["b"] == pytest.approx(6 / 8 + 2 / 8 * 6 / 34)
    assert listed(model, ["a"])["c"] == pytest.approx(2 / 8 * 7 / 34)
    assert model.details["pruned_transitions"] == 1
    assert model.score(trails).bits_per_step * 34 * math.log(2) == pytest.approx(-model.log_likelihood)


def test_a_weight_equals_that_many_copies():
    trails = new_trails()
    weights = [1 + number % 4 for number in range(len(trails))]
    events = [(user, state, weights[user]) for user, trail in enumerate(trails) for state in trail]
    frame = pd.DataFrame(events, columns=["user_id", "state", "w"])
    copies = [trail for trail, weight in zip(trails, weights, strict=True) for _ in range(weight)]
    weighted, copied = tc.fit(frame, weight="w"), tc.fit(copies)
    assert listed(weighted, trails[0]) == pytest.approx(listed(copied, trails[0]))
    assert copied.score(frame, weight="w").bits_per_step == pytest.approx(copied.score(copies).bits_per_step)


def test_a_log_scored_in_shards_scores_the_same(monkeypatch):
    model = tc.fit(new_trails(1))
    whole = model.score(new_trails(), memory_limit="100MB")
    monkeypatch.setattr(score_module, "BYTES_PER_STEP", 2_000_000)
    sharded = model.score(new_trails(), memory_limit="100MB")
    assert (sharded.steps, sharded.bits_per_step) == (whole.steps, pytest.approx(whole.bits_per_step))


def test_each_trail_gets_its_surprise_strangest_first():
    model, trails = tc.fit(new_trails(1), method="fixed", order=2), new_trails()
    frame = pd.DataFrame(
        [(str(user), s) for user, trail in enumerate(trails) for s in trail], columns=["user", "state"]
    )
    rows = model.score(frame, per_trail=True).to_dict()["trails"]
    bits, _ = score_by_predicting(model, trails)
    assert {row["user_id"]: row["trail"] for row in rows} == {str(user): trail for user, trail in enumerate(trails)}
    assert [row["bits"] for row in rows] == pytest.approx([bits[int(row["user_id"])] for row in rows])
    assert all(abs(a["unusualness"]) >= abs(b["unusualness"]) for a, b in itertools.pairwise(rows))
    with pytest.raises(tc.TrailchainError, match="whole trails"):
        model.score(tc.count(trails), per_trail=True)


def test_refitting_a_simulated_log_recovers_the_chain():
    trails = oracle.random_trails(random.Random(3), 3, 60)
    model = tc.fit(trails, method="fixed", order=2)
    drawn = model.simulate(20_000, seed=1).trails
    assert drawn == model.simulate(20_000, seed=1).trails != model.simulate(20_000, seed=2).trails
    truth, again = oracle.by_context(trails, 2), oracle.by_context(drawn, 2)
    assert {h: set(counts) for h, counts in again.items()} == {h: set(counts) for h, counts in truth.items()}
    for history, counts in again.items():
        for state, n in counts.items():
            expected = truth[history][state] / truth[history].total()
            assert n / counts.total() == pytest.approx(expected, abs=2 / math.sqrt(counts.total()))


def test_a_trail_that_pruning_traps_is_cut(caplog):
    trapped = tc.fit([["a"] * 50 + [f"z{n}"] for n in range(5)], method="fixed", order=1, min_count=2)
    assert trapped.simulate(2, max_length=70).trails == [["a"] * 70] * 2
    assert "Cut 2 trails at 70 events" in caplog.text
    assert trapped.states().to_dict()["states"][0]["stationary_share"] is None


def pagerank(trails, order):
    tables = [oracle.by_context(trails, k) for k in range(order + 1)]
    states = {state for trail in trails for state in trail}
    mass = {(state,): 1 / len(states) for state in states}
    for _ in range(100):
        moved = defaultdict(float)
        for history, share in mass.items():
            counts = tables[len(history)][history]
            for state in counts.keys() - {None}:
                moved[(*history, state)[-order:]] += 0.85 * share * counts[state] / counts.total()
        jumping = 1 - sum(moved.values())
        for state in states:
            moved[state,] += jumping / len(states)
        mass = moved
    return {state: sum(share for history, share in mass.items() if history[-1] == state) for state in states}


def test_states_match_plain_counts_and_a_plain_random_walk():
    trails = new_trails()
    rows = tc.fit(trails, method="fixed", order=3).states().to_dict()["states"]
    first, third = oracle.by_context(trails, 1), oracle.by_context(trails, 3)
    assert {row["state"]: row["pagerank"] for row in rows} == pytest.approx(pagerank(trails, 1))
    assert {row["state"]: row["pagerank_with_memory"] for row in rows} == pytest.approx(pagerank(trails, 3))
    for row in rows:
        counts = first[row["state"],]
        longer = [after for history, after in third.items() if history[-1] == row["state"]]
        gain = (oracle.log_likelihood(longer) - oracle.log_likelihood([counts])) / math.log(2)
        assert (row["visits"], row["exit_rate"]) == (counts.total(), counts[None] / counts.total())
        assert row["stationary_share"] == pytest.approx(counts.total() / sum(len(trail) + 1 for trail in trails))
        assert row["in_sample_gain"] == pytest.approx(gain / counts.total())


def test_only_a_state_with_memory_gains_on_held_out_users():
    rng = random.Random(0)
    firsts = [rng.choice("ab") for _ in range(2000)]
    trails = [
        [first, "remembers", first.upper(), f"n{rng.randrange(200)}", "forgets", rng.choice("xy")] for first in firsts
    ]
    rows = {row["state"]: row for row in tc.fit(trails, method="fixed", order=2).states().to_dict()["states"]}
    assert rows["remembers"]["memory_gain"] == pytest.approx(1, abs=0.03)
    assert rows["forgets"]["memory_gain"] < 0.01 < 0.05 < rows["forgets"]["in_sample_gain"]


def test_stationary_shares_are_those_of_a_long_simulation(case):
    drawn = case.model.simulate(30_000, seed=4).trails
    visits = Counter(state for trail in drawn for state in [*trail, None])
    for row in case.model.states().to_dict()["states"]:
        assert row["stationary_share"] == pytest.approx(visits[row["state"]] / visits.total(), abs=0.01)


def test_the_commands_work_together(cli, fixtures, tmp_path):
    log, model = fixtures / "shop.csv", tmp_path / "model.duckdb"
    assert cli.json("fit", log, "-o", model)["order"] == 2
    assert cli.json("predict", model)["context"] == [None]
    assert len(cli.json("predict", model, "home", "search", "--top", 3)["predictions"]) == 3
    assert len(cli.json("states", model)["states"]) == 9
    cli.text("count", log, "-o", tmp_path / "counts.duckdb")
    on_counts, on_log = cli.json("score", model, tmp_path / "counts.duckdb"), cli.json("score", model, log)
    assert on_counts["bits_per_step"] == pytest.approx(on_log["bits_per_step"])
    cli.text("simulate", model, "--trails", 500, "--seed", 7, "-o", tmp_path / "drawn.csv")
    printed = cli.text("simulate", model, "--trails", 500, "--seed", 7)
    assert printed == (tmp_path / "drawn.csv").read_text()
    trails = pd.read_csv(io.StringIO(printed)).groupby("user_id")["state"].agg(list).tolist()
    assert trails == cli.json("simulate", model, "--trails", 500, "--seed", 7)["trails"]
    assert oracle.trails_of(tc.trails(tmp_path / "drawn.csv")) == sorted(trails)
    assert "at least 1" in cli.error("predict", model, "--top", 0)
    assert "at least 1" in cli.error("simulate", model, "--trails", 0)


def test_an_empty_state_in_a_history_is_left_out_as_in_a_log():
    model = tc.fit([["a", "", "b"], ["c"]], method="fixed", order=2, smoothing="none")
    assert listed(model, ["a", ""]) == {"b": 1}


def test_python_arguments_of_the_wrong_kind_are_named():
    log = [["a", "b"]]
    model = tc.fit(log, method="fixed", order=1)
    for cause, call in {
        "oldest first, not a set": lambda: model.predict({"a", "b"}),
        "`top`": lambda: model.predict([], top=2.5),
        "`trails`": lambda: model.simulate(1e3),
        "`seed`": lambda: model.simulate(1, seed=None),
        "`max_length`": lambda: model.simulate(1, max_length=2.5),
        "`order`": lambda: tc.fit(log, method="fixed", order="2"),
        "`max_order`": lambda: tc.fit(log, max_order=2.0),
        "`min_count`": lambda: tc.fit(log, method="fixed", order=1, min_count="2"),
    }.items():
        with pytest.raises(tc.TrailchainError, match=cause):
            call()
