"""The solver's parts against brute force, on matrices of counts."""

import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import xlogy

from trailchain.engine.fitters.compress import bounds, compressed_chain, heuristic, sets, subproblem
from trailchain.engine.fitters.compress.deadline import Deadline
from trailchain.engine.fitters.compress.exact import improve_and_bound
from trailchain.engine.fitters.compress.heuristic import LocalSearch
from trailchain.engine.fitters.compress.pools import merge_proportional


def random_counts(seed, contexts, states=None):
    """Sparse or dense, even or very uneven, by turns."""
    rng = np.random.default_rng(seed)
    states = states or rng.integers(2, 9)
    steps = rng.integers(*[(1, 6), (50, 60), (1, 10**6)][seed % 3], contexts)
    return np.array([rng.multinomial(n, rng.dirichlet(np.full(states, [0.2, 3][seed % 2]))) for n in steps])


def likelihood(pooled):
    return xlogy(pooled, pooled).sum(axis=-1) - xlogy(pooled.sum(axis=-1), pooled.sum(axis=-1))


def likelihood_of(counts, classes):
    return sum(likelihood(counts[classes == name].sum(axis=0)) for name in set(classes.tolist()))


def subsets(size):
    return (np.arange(2**size)[:, None] >> np.arange(size)) & 1


def brute_force(counts, size):
    """Tries every way to cut one more class off every set."""
    alone = best = likelihood(subsets(len(counts)) @ counts)
    masks = np.arange(len(alone))
    for _ in range(size - 1):
        best = np.array(
            [(alone[parts] + best[mask ^ parts]).max() for mask in masks for parts in [masks[masks & mask == masks]]]
        )
    return best[-1]


def compress(counts, size, time_limit=60, seed=0):
    rows, columns = counts.nonzero()
    return compressed_chain.compress(rows, columns, counts[rows, columns], size, time_limit, seed)


def close_to(value, counts):
    return pytest.approx(value, abs=1e-9 * counts.sum())


@pytest.mark.parametrize("seed", range(24))
def test_the_answer_is_proved_and_equals_brute_force(seed):
    counts, size = random_counts(seed, 4 + seed % 7), 1 + seed % 5
    found, optimum = compress(counts, size), brute_force(counts, size)
    assert found.optimal
    assert set(found.classes.tolist()) == set(range(found.classes.max() + 1)) <= set(range(size))
    assert [found.log_likelihood, found.upper_bound, likelihood_of(counts, found.classes)] == close_to(
        [optimum] * 3, counts
    )


@pytest.mark.parametrize("local_search", [True, False])
@pytest.mark.parametrize("seed", range(9))
def test_the_proof_reaches_the_optimum_from_poor_classes(seed, local_search, monkeypatch):
    if not local_search:
        monkeypatch.setattr(sets.Priced, "descend", lambda self, members, deadline: members)
    counts, size = random_counts(seed, 10), 2 + seed % 4
    classes, least_loss = improve_and_bound(csr_array(counts), np.arange(10) % size, size, Deadline(60))
    optimum = brute_force(counts, size)
    assert [likelihood_of(counts, classes), likelihood(counts).sum() - least_loss] == close_to([optimum] * 2, counts)


def two_rings():
    """Two odd cycles of contexts. Half of each neighbouring pair makes a fractional solution that no classes match."""
    ring = 10 * (np.eye(5, dtype=int) + np.roll(np.eye(5, dtype=int), 1, axis=1))
    return np.kron(np.eye(2, dtype=int), ring)


def test_a_fractional_program_is_closed_by_listing_sets():
    found = compress(two_rings(), 5)
    assert found.optimal
    assert found.log_likelihood == pytest.approx(brute_force(two_rings(), 5))


def test_no_proof_is_claimed_when_the_sets_do_not_fit(monkeypatch):
    monkeypatch.setattr(subproblem, "MAX_FOUND", 4)
    found = compress(two_rings(), 5)
    assert not found.optimal
    assert found.upper_bound > brute_force(two_rings(), 5)
    monkeypatch.setattr(sets, "MAX_FAMILY", 2)
    assert not compress(random_counts(1, 10), 3).optimal


@pytest.mark.parametrize("seed", range(12))
def test_pricing_finds_exactly_the_sets_under_the_threshold(seed, monkeypatch):
    # Small blocks, so that 17 contexts go through every filter and split.
    monkeypatch.setattr(subproblem, "MAX_ROWS_TO_LIST", 8)
    monkeypatch.setattr(subproblem, "SMALL_BLOCK", 64)
    counts = random_counts(seed, 17)
    counts = counts[np.argsort(-counts.sum(axis=1))] * (1e4 / counts.sum())
    centre = counts[seed % 4 :: 4].sum(axis=0) + 1
    duals = -counts @ np.log(centre / centre.sum()) * np.random.default_rng(seed).uniform(0.8, 1.1, 17)
    values = -likelihood(subsets(17) @ counts) - subsets(17) @ duals
    levels = np.unique(values.round(6))
    threshold = levels[100:102].mean()
    priced = sets.Priced(np.column_stack([counts, counts.sum(axis=1)]), duals)
    found = subproblem.sets_below(priced, threshold, values.min() - 1e-6, Deadline(60))
    assert sorted(found.members @ 2 ** np.arange(17)) == np.flatnonzero(values < threshold).tolist()
    too_high = min(levels[:2].mean(), 0)
    assert subproblem.sets_below(priced, too_high, too_high, Deadline(60)).values.min() < too_high


@pytest.mark.parametrize("seed", range(12))
def test_cheap_bounds_never_pass_the_least_loss(seed, monkeypatch):
    for name, value in {"BLOCK_CONTEXTS": 5, "BLOCK_COLUMNS": 4, "SPECTRAL_COLUMNS": 6, "CHAIN_CONTEXTS": 9}.items():
        monkeypatch.setattr(bounds, name, value)
    counts, size = random_counts(seed, 10, 8), 2 + seed % 3
    found = list(bounds.loss_bounds(csr_array(counts), size, Deadline(60)))
    assert 0 < max(found) <= likelihood(counts).sum() - brute_force(counts, size) + 1e-6


def test_cheap_bounds_are_tight_where_they_should_be():
    apart = csr_array(7 * np.eye(12, dtype=int))
    assert bounds.spectral_bound(apart, 4) == pytest.approx(84 * np.log(3))
    assert bounds.chain_bound(apart, 11) == pytest.approx(14 * np.log(2) / 2)


@pytest.mark.parametrize("seed", range(9))
def test_the_heuristic_alone_is_within_a_thousandth_of_the_optimum(seed):
    counts, size = random_counts(seed, 22, 10), 2 + seed
    proved = compress(counts, size)
    classes = LocalSearch(csr_array(counts), seed + 1, Deadline(60)).best_classes(size)
    assert proved.optimal
    assert likelihood_of(counts, classes) == pytest.approx(proved.log_likelihood, rel=1e-3)


def test_moves_are_priced_exactly(monkeypatch):
    monkeypatch.setattr(heuristic, "BLOCK_CELLS", 1)
    counts, classes = random_counts(0, 60, 7), np.arange(60) % 20
    pooled = np.array([counts[classes == name].sum(axis=0) for name in range(20)])
    added = likelihood(pooled) + likelihood(counts)[:, None] - likelihood(pooled + counts[:, None])
    added[np.arange(60), classes] = np.inf
    shed = likelihood(pooled[classes] - counts) + likelihood(counts) - likelihood(pooled[classes])
    pricer = heuristic.Moves(csr_array(counts))
    targets, prices = pricer.joining(csr_array(pooled), classes, Deadline(60))
    assert prices == pytest.approx(added.min(axis=1))
    assert prices == pytest.approx(added[np.arange(60), targets])
    assert pricer.leaving(csr_array(pooled), classes) == pytest.approx(shed)


def test_a_large_problem_gets_a_bound_and_the_same_answer_at_any_ample_time_limit(monkeypatch):
    monkeypatch.setattr(bounds, "BLOCK_CONTEXTS", 12)
    counts = random_counts(1, 200, 12)
    found, again = compress(counts, 6, 60), compress(counts, 6, 600)
    assert (found.optimal, found.timed_out) == (False, False)
    assert found.log_likelihood < found.upper_bound < likelihood(counts).sum()
    assert (found.classes.tolist(), found.upper_bound) == (again.classes.tolist(), again.upper_bound)


@pytest.mark.parametrize("checks", [0, 3, 30, 100, 150, 170, 180, 190, 200, 220])
def test_the_answer_is_sound_wherever_time_runs_out(checks, monkeypatch):
    looks = itertools.count()
    monkeypatch.setattr(Deadline, "left", property(lambda self: 60.0 * (next(looks) < 2 * checks)))
    found, optimum = compress(two_rings(), 5), brute_force(two_rings(), 5)
    assert found.classes.max() < 5
    assert found.log_likelihood == pytest.approx(likelihood_of(two_rings(), found.classes))
    assert found.log_likelihood - 1e-6 <= optimum <= found.upper_bound + 1e-6
    assert found.optimal != found.timed_out


@pytest.mark.parametrize("seed", [0, 3, 6, 9])
def test_only_proportional_rows_are_merged(seed):
    counts = random_counts(seed, 80)
    merged, went = merge_proportional(csr_array(counts))
    shares = counts / counts.sum(axis=1, keepdims=True)
    assert ((went[:, None] == went) == (shares[:, None] == shares).all(axis=2)).all()
    assert merged.toarray().tolist() == [counts[went == row].sum(axis=0).tolist() for row in range(merged.shape[0])]
