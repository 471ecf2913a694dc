import gzip
import itertools
import math
import random

import numpy as np
import oracle
import pytest

import trailchain as tc
from trailchain.engine.fitters.pruned_tree import Nodes, Subtree


def histories(model):
    """The model's contexts, oldest state first."""
    found = [()]
    for parent, state in zip(model.arrays.contexts.parent[1:], model.arrays.contexts.state[1:], strict=True):
        found.append((model.labels[state], *found[parent]))
    return set(found)


@pytest.mark.parametrize("seed", range(10))
def test_pruning_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    levels = [Nodes(np.arange(1), np.zeros(1, int), np.zeros(1))]
    for size in 3, 4, 4:
        levels.append(Nodes(np.arange(size), rng.integers(len(levels[-1].context), size=size), rng.normal(2, 4, size)))
    nodes = [(depth, name) for depth in (1, 2, 3) for name in levels[depth].context]
    subsets = (set(itertools.compress(nodes, marks)) for marks in itertools.product([0, 1], repeat=len(nodes)))
    subtrees = [s for s in subsets if all(d == 1 or (d - 1, levels[d].parent[n]) in s for d, n in s)]
    tree = Subtree(levels)
    for price in 0, 1, 3, 6:
        best = max(subtrees, key=lambda subtree: sum(levels[d].gain[n] - price for d, n in subtree))
        assert {(d, n) for d, level in enumerate(tree.pruned(price).levels) for n in level.context if d} == best
    for size in range(1, 12):
        price = tree.price_for(size)
        assert len(tree.pruned(price)) <= size
        assert price == 0 or len(tree.pruned(price * 0.999)) > size


@pytest.fixture(scope="module")
def planted():
    """A first-order source, except that c is likely after a > b > b."""
    rng, trails = random.Random(0), []
    for _ in range(4000):
        trails.append(trail := [rng.choice("abc")])
        while rng.random() < 0.9:
            trail.append("c" if trail[-3:] == ["a", "b", "b"] and rng.random() < 0.8 else rng.choice("abc"))
    return tc.count(trails, max_order=5)


def test_held_out_users_choose_the_planted_context_and_no_other(planted):
    model = tc.fit(planted, method="tree")
    assert {history for history in histories(model) if len(history) > 1} == {("b", "b"), ("a", "b", "b")}
    losses = [trial.held_out_bits for trial in model.details["thresholds"]]
    assert losses[-1] > min(losses)
    assert histories(tc.fit(planted, method="tree", smoothing="none")) == histories(model)


def test_size_limits_are_met_by_nested_trees(planted):
    smaller = set()
    for most in 2, 3, 5, 7, 40, 200:
        found = histories(tc.fit(planted, method="tree", max_contexts=most))
        assert 0.8 * most - 1 <= len(found) <= most
        assert (None,) in found
        assert smaller <= found
        assert most < 5 or {("a",), ("b",), ("c",)} <= found
        smaller = found


def test_support_and_gain_prune():
    trails = oracle.random_trails(random.Random(1), 3, 150)
    counts = tc.count(trails, max_order=3)
    support = {h: c.total() for order in (2, 3) for h, c in oracle.by_context(trails, order).items()}
    least = {
        n: min(support[h] for h in histories(tc.fit(counts, method="tree", min_gain=0, min_support=n)) if len(h) > 1)
        for n in (1, 15)
    }
    assert least[1] < 15 <= least[15]
    assert tc.fit(counts, method="tree", min_gain=1e6).order == 1


def test_a_log_too_small_to_hold_out_still_fits():
    assert "too small" in repr(tc.fit([["a", "b", "a"]], method="tree"))


@pytest.mark.parametrize(
    "options",
    [
        {"max_contexts": 1},
        {"min_gain": -1},
        {"min_gain": math.inf},
        {"min_support": 0},
        {"max_contexts": 9, "min_gain": 1},
    ],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(tc.TrailchainError, match=f"`{next(iter(options))}` "):
        tc.fit([["a", "b"]], method="tree", **options)


def test_msnbc_beats_a_bayesian_tree_of_the_same_size(data, tmp_path):
    with gzip.open(data / "msnbc990928.seq.gz", "rt") as file:
        lines = [line for line in file if line[0].isdigit()]
    (tmp_path / "train.txt").write_text("".join(line for number, line in enumerate(lines, 1) if number % 5))
    (tmp_path / "test.txt").write_text("".join(lines[4::5]))
    model = tc.fit(tmp_path / "train.txt", format="trails", method="tree", max_contexts=4087)
    assert model.contexts <= 4087
    assert model.score(tmp_path / "test.txt", format="trails").bits_per_step <= 2.229
