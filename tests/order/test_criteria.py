import itertools
import math
import random
from collections import Counter

import numpy as np
import oracle
import pytest
from scipy import stats

import trailchain as tc
from benchmarks.chains import Source
from trailchain.engine.counts import counts as counts_module
from trailchain.engine.order.criteria import link_parameters
from trailchain.engine.order.significance import chi_square_tail, level_agreement, student_quantile


def fluctuation(trails, order, top):
    shorter = oracle.by_context(trails, order)
    return max(
        abs(counts[x] - counts.total() * n / suffix.total())
        for longer in range(order + 1, top + 1)
        for history, counts in oracle.by_context(trails, longer).items()
        for suffix in [shorter[history[longer - order :]]]
        for x, n in suffix.items()
    )


@pytest.mark.parametrize("seed", range(12))
def test_fluctuation_and_evidence_equal_their_definitions(seed, monkeypatch):
    monkeypatch.setattr(counts_module, "BLOCK_ROWS", 100)
    rng = random.Random(seed)
    states = rng.randint(2, 12)
    trails = Source(2, states, states, 1.5, 3, 4).draw(rng.choice([30, 300, 3000]), rng)
    sweep = tc.sweep(trails, max_order=3)
    assert [row.fluctuation for row in sweep.orders[:3]] == pytest.approx([fluctuation(trails, k, 3) for k in range(3)])
    size = sweep.input.states + 1
    for row in sweep.orders:
        evidence = sum(
            math.lgamma(size) - math.lgamma(size + counts.total()) + sum(math.lgamma(1 + n) for n in counts.values())
            for counts in oracle.by_context(trails, row.order).values()
        )
        assert row.log_evidence == pytest.approx(evidence)


def test_the_largest_fluctuation_can_be_a_step_that_never_happened():
    trails = [["a", "s", "x"]] * 45 + [["b", "s", "x"]] * 45 + [["c", "s", f"y{i % 5}"] for i in range(10)]
    assert tc.sweep(trails, max_order=2).orders[1].fluctuation == pytest.approx(10 * 0.9)


def test_msnbc_gets_the_published_second_opinions(cli, data, expected):
    sweep = cli.json("sweep", data / "msnbc990928.seq.gz", "--format", "trails")
    evidence = {str(row["order"]): row["log_evidence"] for row in sweep["orders"]}
    assert evidence == pytest.approx(expected["msnbc990928.seq.gz"]["log_evidence"], abs=0.01)
    assert [sweep["second_opinions"][name] for name in ("aic", "bic", "evidence")] == [3, 2, 3]


def test_link_parameters_count_the_histories_that_the_links_allow():
    trails = oracle.random_trails(random.Random(0), 5, 6)
    links = oracle.by_context(trails, 1)
    counts = tc.count(trails, max_order=3)
    parameters = link_parameters(counts.tree().links(), counts.states, 3)
    for order in (1, 2, 3):
        allowed = [
            history
            for history in itertools.product(counts.labels, repeat=order)
            if all(a is None if b is None else b in links[(a,)] for a, b in itertools.pairwise(history))
        ]
        assert parameters[order] == sum(len(links[history[-1:]]) - 1 for history in allowed)


@pytest.mark.parametrize(("before", "after"), [("aabbbcd", "xxxyyzw"), ("aaabbb", "xxyyzz"), ("aabc", "xxxy")])
def test_the_chance_test_has_the_moments_of_all_shuffles(before, after):
    def pairs(shuffled):
        cells = Counter(zip(before, shuffled, strict=True)).items()
        shared = [n * (n - 1) / (before.count(a) - 1) / (after.count(x) - 1) for (a, x), n in cells if n > 1]
        return (len(before) - 1) * sum(shared)

    shuffles = [pairs(shuffled) for shuffled in itertools.permutations(after)]
    levels = tc.count([[a, "s", x] for a, x in zip(before, after, strict=True)], max_order=2).tree().levels
    agreement = level_agreement(levels[1], levels[2])
    assert agreement.excess == pytest.approx(pairs(after) - np.mean(shuffles))
    assert agreement.variance == pytest.approx(np.var(shuffles))


def test_tails_agree_with_scipy():
    for freedom, probability in itertools.product([1, 2, 5, 9], [0.975, 0.99]):
        assert student_quantile(probability, freedom) == pytest.approx(stats.t.ppf(probability, freedom), rel=1e-4)
    for freedom, tail in itertools.product([1, 3, 40, 1e6], [0.3, 0.01, 0.001]):
        assert chi_square_tail(stats.chi2.isf(tail, freedom), freedom) == pytest.approx(tail, rel=0.2)
