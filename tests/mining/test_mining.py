import itertools
import random
from collections import Counter
from fractions import Fraction

import oracle
import pytest

import trailchain as tc
from trailchain.engine.journeys.likeliest_trails import search

LONGEST = 5


def enumerated(trails, order, whole):
    """Every possible trail of up to LONGEST states, with its exact probability under the chain of a fixed order."""
    views = Counter(state for trail in trails for state in trail)
    counts = [oracle.by_context(trails, k) for k in range(order + 1)]
    found = {}
    for length in range(1, LONGEST + 1):
        for trail in itertools.product(sorted(views), repeat=length):
            steps = (*[None] * order, *trail, None) if whole else trail
            probability = 1 if whole else Fraction(views[trail[0]], views.total())
            for place in range(order if whole else 1, len(steps)):
                history = steps[max(place - order, 0) : place]
                after = counts[len(history)][history]
                probability *= Fraction(after[steps[place]], after.total() or 1)
            if probability:
                found[trail] = probability
    return found


def random_query(rng, trails):
    shortest = rng.randint(1, 4)
    return {
        "shortest": shortest,
        "longest": rng.randint(shortest, LONGEST),
        "start": rng.choice([None, rng.choice(trails)[0]]),
        "end": rng.choice([None, rng.choice(trails)[-1]]),
    }


def matching(values, shortest, longest, start, end):
    chosen = [t for t in values if shortest <= len(t) <= longest and start in (None, t[0]) and end in (None, t[-1])]
    return sorted(chosen, key=lambda trail: (-values[trail], trail))


def listed(mined):
    return [tuple(row.trail) for row in mined.trails]


@pytest.mark.parametrize("seed", range(12))
def test_mining_equals_exhaustive_enumeration(seed, monkeypatch):
    monkeypatch.setattr(search, "BATCH_LINKS", 7)
    rng, order, whole = random.Random(seed), 1 + seed % 3, seed % 2 == 1
    trails = oracle.random_trails(rng, rng.randint(2, 4), rng.randint(3, 30), 6)
    model, exact = tc.fit(trails, method="fixed", order=order, smoothing="none"), enumerated(trails, order, whole)
    for _ in range(25):
        query, top, cut_point = random_query(rng, trails), rng.choice([1, 3, 10, 500]), rng.random() ** 3 / 10
        wanted = matching(exact, **query)
        mined = tc.mine(model, top=top, whole=whole, **query)
        assert listed(mined) == wanted[:top]
        assert [row.probability for row in mined.trails] == pytest.approx([float(exact[t]) for t in wanted[:top]])
        above = [trail for trail in wanted if exact[trail] > cut_point]
        begun = set() if whole else {trail[:length] for trail in above for length in range(len(trail))}
        assert listed(tc.mine(model, cut_point=cut_point, whole=whole, **query)) == [t for t in above if t not in begun]
    for trail in itertools.product(model.labels[1:], repeat=3):
        [row] = tc.trail_probability(model, trail, whole=whole).trails
        assert row.probability == pytest.approx(float(exact.get(trail, 0)))


def test_mining_ends_on_a_certain_cycle():
    model = tc.fit([["a", "b"] * 20], method="fixed", order=1, min_count=2)
    assert set(model.chain.probability) == {1.0}
    assert listed(tc.mine(model, cut_point=0.1, longest=100)) == [("a", "b") * 50, ("b", "a") * 50]
    assert listed(tc.mine(model, top=3)) == [("a", "b"), ("a", "b", "a"), ("a", "b", "a", "b")]
    assert listed(tc.mine(model, whole=True)) == []


@pytest.mark.parametrize("seed", range(6))
def test_summarisation_equals_plain_counting(seed):
    rng, whole, top = random.Random(seed), seed % 3 == 0, 8
    trails, other = (oracle.random_trails(rng, 4, 60, 6) for _ in range(2))
    parts = (tuple(t[i:j]) for t in other for i, j in itertools.combinations(range(len(t) + 1), 2))
    counts = Counter(map(tuple, other) if whole else parts)
    model = tc.fit(trails, method="fixed", order=1, smoothing="none")
    for _ in range(3):
        query = random_query(rng, trails)
        mined = tc.mine(model, top=top, whole=whole, log=other, **query)
        ours, theirs, found = listed(mined), matching(counts, **query)[:top], mined.summarisation
        assert [(tuple(row.trail), row.count) for row in found.n_grams] == [(t, counts[t]) for t in theirs]
        m = max(len(ours), len(theirs))
        ranks = [[each.index(t) if t in each else m for each in (ours, theirs)] for t in {*ours, *theirs}]
        assert found.overlap == pytest.approx(len({*ours} & {*theirs}) / m)
        assert found.footrule == pytest.approx(1 - sum(abs(a - b) for a, b in ranks) / (m * (m + 1)))


def test_a_chain_summarises_its_own_n_grams_perfectly():
    trails = oracle.random_trails(random.Random(0), 4, 80)
    model = tc.fit(trails, method="fixed", order=2, smoothing="none")
    mined = tc.mine(model, top=40, longest=3, log=trails)
    assert (mined.summarisation.overlap, mined.summarisation.footrule) == (1, 1)
    assert [row.expected_count for row in mined.trails] == pytest.approx([g.count for g in mined.summarisation.n_grams])


def test_a_search_that_is_too_wide_is_refused():
    model = tc.fit(oracle.random_trails(random.Random(0), 30, 2000), method="fixed", order=1, smoothing="none")
    with pytest.raises(tc.TrailchainError, match="Raise `cut_point`"):
        tc.mine(model, cut_point=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("mining") / "model.duckdb"
    tc.fit([["home", "cart", "pay"]] * 3 + [["home", "help"]], method="fixed", order=1).save(file)
    return file


def test_the_command(cli, saved):
    [row] = cli.json("mine", saved, "--from", "home", "--to", "pay")["trails"]
    assert row.pop("trail") == ["home", "cart", "pay"]
    assert row == pytest.approx({"probability": 3 / 11, "expected_count": 3})
    assert cli.json("mine", saved, "home", "help", "--whole")["trails"][0]["probability"] == 0.25
    assert "home > cart > pay" in cli.text("mine", saved)
    assert "no such trail" in cli.text("mine", saved, "--from", "pay")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--top", 0], "--top must be"),
        (["--cut-point", 1.5], "is a probability"),
        (["--cut-point", "nan"], "is a probability"),
        (["--shortest", 4, "--longest", 3], "--longest 3 is below --shortest"),
        (["--longest", 101], "up to 100 states"),
        (["--to", "crat"], "Did you mean 'cart'"),
        (["--min-length", 3], "use --shortest"),
        (["home", "--top", 3], "takes no option"),
    ],
)
def test_mistakes_are_explained(cli, saved, arguments, message):
    assert message in cli.error("mine", saved, *arguments)


def test_a_given_trail_cannot_pass_through_an_outside_state():
    with pytest.raises(tc.TrailchainError, match="`outside`"):
        tc.trail_probability(tc.fit([["a", "x", "b", "a"]], method="fixed", order=1, outside="x"), ["a", "x", "b"])


def test_a_given_trail_is_read_as_the_log_was(tmp_path):
    numbered = tc.fit([[1, 2]], method="fixed", order=1)
    assert tc.trail_probability(numbered, [1.0, 2.0], whole=True).trails[0].probability == 1
    (log := tmp_path / "gaze.csv").write_text("user,x,y\nu,1,1\nu,2,1\nu,9,1\n")
    gaze = tc.fit(log, method="fixed", order=1, grid="1x2", screen="10x10")
    assert tc.trail_probability(gaze, [1, 1, 2], whole=True).trails[0].probability == 1
    with pytest.raises(tc.TrailchainError, match="below `shortest`, which is 2"):
        tc.mine(gaze, longest=1)
