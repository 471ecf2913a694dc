import math
import random
from collections import Counter

import oracle
import pytest

import trailchain as tc
from trailchain.engine.fitters import clone

WORKED = [list(t) for t, n in {"ADE": 6, "ADF": 4, "BDE": 7, "BDF": 3, "CDE": 2, "CDF": 8}.items() for _ in range(n)]


def fit(log, gamma, **options):
    return tc.fit(log, method="clone", gamma=gamma, smoothing="none", **options)


def serving(model, history):
    """The raw probabilities of the distribution that serves a history."""
    arrays = model.arrays
    [context] = arrays.contexts.match([arrays.numbers_of([state]) for state in reversed(history)], 1)
    table, distribution = arrays.distributions, arrays.contexts.distribution[context]
    rows = table.distribution == distribution
    return distribution, Counter({model.labels[x]: n for x, n in zip(table.next[rows], table.n[rows], strict=True)})


@pytest.mark.parametrize(
    ("gamma", "clones", "to_e", "out_of_d", "trail"),
    [
        (0.4, [], [0.5, 0.5, 0.5], -20.7944, 0.0556),
        (0.1, ["AB", "C"], [0.65, 0.65, 0.2], -17.9530, 0.0722),
        (0.01, ["A", "B", "C"], [0.6, 0.7, 0.2], -17.8428, 0.0667),
    ],
)
def test_the_worked_table(gamma, clones, to_e, out_of_d, trail):
    model = fit(WORKED, gamma, order=2)
    assert sorted("".join(state for [state] in row["in_paths"]) for row in model.details["clones"]) == clones
    assert [c["E"] / c.total() for first in "ABC" for _, c in [serving(model, (first, "D"))]] == to_e
    assert model.log_likelihood - 30 * math.log(1 / 3) == pytest.approx(out_of_d, abs=1e-4)
    assert tc.trail_probability(model, list("ADE")).trails[0].probability == pytest.approx(trail, abs=1e-4)
    assert tc.trail_probability(model, list("DE")).trails[0].probability == pytest.approx(15 / 90)


@pytest.mark.parametrize("seed", range(16))
def test_every_clone_is_within_gamma_of_its_in_paths(seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setattr(clone, "MOST_SPLITS", 1)
    rng = random.Random(seed)
    trails, order = oracle.random_trails(rng, rng.randint(2, 7), rng.randint(5, 200)), rng.randint(2, 4)
    gamma, min_visits = rng.choice([0.02, 0.1, 0.25, 0.5, 0.7]), rng.choice([0, 0, 100])
    model, first = fit(trails, gamma, order=order, min_visits=min_visits), oracle.by_context(trails, 1)
    pooled, served = {}, {}
    for history, own in oracle.by_context(trails, order).items():
        distribution, counts = serving(model, history)
        pooled[distribution], served[distribution] = counts, served.get(distribution, Counter()) + own
        if first[history[-1:]].total() <= min_visits:
            assert counts == first[history[-1:]]
        else:
            assert max(abs(own[x] / own.total() - counts[x] / counts.total()) for x in counts | own) <= gamma + 1e-12
    assert pooled == served
    listed = [{serving(model, (*path, row["state"]))[0] for path in row["in_paths"]} for row in model.details["clones"]]
    assert all(len(distributions) == 1 for distributions in listed)
    assert len(set().union(*listed)) == len(listed)


@pytest.mark.parametrize("seed", range(4))
def test_the_extremes_are_fixed_orders(seed):
    trails = oracle.random_trails(random.Random(seed), 4, 100)
    counts = tc.count(trails, max_order=1 + seed)
    for gamma, order in (0, 1 + seed), (1, 1):
        wanted = oracle.log_likelihood(oracle.by_context(trails, order).values())
        assert fit(counts, gamma).log_likelihood == pytest.approx(wanted)


def test_memory_that_shows_only_at_order_three_is_cloned():
    trails = [[first, "m", "x", first.upper()] for first in "ab"] * 5
    assert [(row["state"], row["in_paths"]) for row in fit(trails, 0.1, order=3).details["clones"]] == [
        ("x", [["a", "m"]]),
        ("x", [["b", "m"]]),
    ]


def test_the_order_of_the_trails_does_not_matter():
    trails = oracle.random_trails(random.Random(5), 6, 300)
    one, other = (tc.fit(log, method="clone", gamma=0.2, order=3) for log in (trails, trails[::-1]))
    assert one.to_dict() == other.to_dict()
    assert one.arrays.distributions.probability.tolist() == other.arrays.distributions.probability.tolist()


def test_a_long_listing_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(clone, "MOST_LISTED", 2)
    model = fit(WORKED, 0.01, order=2)
    assert (len(model.details["clones"]), model.details["all_listed"]) == (2, False)
    assert "2 commonest in-paths are listed" in repr(model)


@pytest.mark.parametrize(
    "options", [{"gamma": -0.1}, {"gamma": 1.5}, {"gamma": math.nan}, {"gamma": "x"}, {"min_visits": -1}, {"order": 0}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(tc.TrailchainError, match=f"`{next(iter(options))}` must be a"):
        tc.fit(WORKED, method="clone", **{"gamma": 0.1} | options)
