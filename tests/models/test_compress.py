"""`fit --method compress` as users meet it."""

import itertools
import math
import random
from collections import Counter

import oracle
import pytest

import trailchain as tc


def fit(log, distributions, order=1, **options):
    return tc.fit(log, method="compress", order=order, distributions=distributions, **options)


def reduction(edges):
    """Lemma 6's trails, its number of distributions, and the likelihood that triangles reach."""
    edges = list(edges)
    trails = [[f"edge {v}{w}", f"vertex {end}"] for v, w in edges for end in (v, w)]
    return trails, len(edges) // 3 + 2, -2 * len(edges) * math.log(3 * len(edges))


def complete(vertices):
    return list(itertools.combinations(range(vertices), 2))


def splits_into_triangles(edges):
    if not edges:
        return True
    v, w = min(edges)
    triangles = ({(v, w), tuple(sorted((v, u))), tuple(sorted((w, u)))} for u in set(itertools.chain(*edges)))
    return any(triangle <= edges and splits_into_triangles(edges - triangle) for triangle in triangles)


@pytest.mark.parametrize(
    ("edges", "optimum"),
    [
        (["ab", "bc", "ac"], -13.183347),
        (["ab", "bc", "ac", "cd", "de", "ce"], -34.684461),
        (["ab", "ac", "ad"], -14.046394),
        (complete(4), -35.547507),
    ],
    ids=["triangle", "bow-tie", "star", "K4"],
)
def test_the_worked_graphs(edges, optimum):
    trails, distributions, _ = reduction(edges)
    result = fit(trails, distributions, smoothing="none").to_dict()
    assert result["optimal"]
    assert result["log_likelihood"] == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize(
    ("edges", "splits"),
    [
        (complete(7), True),
        (complete(6), False),
        ([edge for edge in complete(6) if sum(edge) != 5], True),
        ([edge for edge in complete(7) if edge not in [(0, 1), (2, 3), (4, 5)]], False),
        (list(itertools.product(range(3), range(3, 6))), False),
    ],
    ids=["K7", "K6", "octahedron", "K7 less a matching", "K3,3"],
)
def test_the_optimum_tells_whether_a_graph_splits_into_triangles(edges, splits):
    assert splits_into_triangles(set(edges)) == splits
    trails, distributions, reachable = reduction(edges)
    result = fit(trails, distributions, smoothing="none").to_dict()
    assert result["optimal"]
    assert result["log_likelihood"] == pytest.approx(reachable) if splits else result["upper_bound"] < reachable - 0.1


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_model_pools_the_contexts_that_it_lists(order):
    trails = oracle.random_trails(random.Random(order), 3, 60)
    model = fit(trails, 4, order, time_limit=2)
    counts, classes = oracle.by_context(trails, order), model.details["classes"]
    members = [[(None,) * (order - len(h)) + tuple(h) for h in item["commonest_contexts"]] for item in classes]
    assert Counter(itertools.chain(*members)) == Counter(counts.keys())
    pooled = [sum((counts[history] for history in histories), Counter()) for histories in members]
    assert [item["steps"] for item in classes] == [pool.total() for pool in pooled]
    assert model.log_likelihood == pytest.approx(oracle.log_likelihood(pooled))
    assert model.log_likelihood <= model.details["upper_bound"] + 1e-9
    assert (len(classes), model.distributions) == (4, 5)  # the fifth is what they back off to
    for histories in members:
        told = [model.predict([s for s in h if s], mid_trail=h[0] is not None).to_dict() for h in histories]
        assert len({tuple((p["state"], p["probability"]) for p in one["predictions"]) for one in told}) == 1


def test_an_unseen_history_takes_the_class_that_suits_its_suffix():
    trails = [["a", "x", "p"], ["b", "x", "p"], ["c", "y", "q"], ["d", "y", "q"]] * 10
    model = fit(trails, 6, order=2)
    for history, following in [(["c", "x"], "p"), (["a", "y"], "q")]:
        assert model.predict(history).to_dict()["predictions"][0]["state"] == following


def test_the_command_saves_a_model_and_says_how_good_it_is(cli, fixtures, tmp_path):
    arguments = ["fit", fixtures / "news.txt", "--format", "trails", "--method", "compress", "--distributions", 3]
    assert "proved optimal" in cli.text(*arguments, "--order", 1, "-o", tmp_path / "model.duckdb")
    assert tc.load(tmp_path / "model.duckdb").details["optimal"] is True
    hurried = cli.json(*arguments, "--order", 2, "--time-limit", 1e-9)
    assert (hurried["optimal"], hurried["timed_out"]) == (False, True)
    assert hurried["gap"] == pytest.approx(1 - hurried["upper_bound"] / hurried["log_likelihood"])
    assert len(hurried["classes"]) == 3


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("distributions", value) for value in (0, -1, 2.5)),
        *(("time_limit", value) for value in (0, -1, math.inf, math.nan, "1m")),
        ("order", 0),
        ("seed", -1),
    ],
)
def test_impossible_options_are_named(option, value):
    with pytest.raises(tc.TrailchainError, match=f"`{option}`"):
        fit([["a", "b"]], **{"distributions": 2, option: value})


def test_msnbc_is_proved_for_every_number_of_distributions(data, expected):
    counts = tc.count(data / "msnbc990928.seq.gz", format="trails", max_order=1)
    for distributions, optimum in expected["msnbc990928.seq.gz"]["compressed_order_1"].items():
        result = fit(counts, int(distributions), smoothing="none").to_dict()
        assert result["optimal"]
        assert [result["log_likelihood"], result["upper_bound"]] == pytest.approx([optimum] * 2, abs=1e-3)
