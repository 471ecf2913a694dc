import gzip
import math
import random

import numpy as np
import oracle
import pytest

import trailchain as tc


def test_any_map_gives_its_contexts_and_the_likelihood_of_its_pooled_counts(case):
    raw, expected = case.raw_counts(), 0
    for (history, following), n in oracle.steps(case.trails, 3).items():
        context = case.match(history)
        counts = raw[case.pool.get(context, context)]
        expected += n * math.log(counts[following] / counts.total())
    assert case.model.log_likelihood == pytest.approx(expected)
    assert case.model.contexts == len(case.kept)


def test_every_distribution_sums_to_one(case):
    table = case.model.arrays.distributions
    distribution, following = np.divmod(np.arange(len(table) * table.width), table.width)
    assert np.bincount(distribution, table.probabilities(distribution, following)) == pytest.approx(1)


def test_the_chain_remembers_whatever_a_later_context_needs(case):
    chain, labels, raw = case.model.chain, case.model.labels, case.raw_counts()
    for trail in case.trails:
        node, history = 0, (None,)
        for state in [*trail, None]:
            context = case.match(history)
            counts = raw[case.pool.get(context, context)].copy()
            if not node:
                del counts[None]
            links = {labels[chain.next[i]]: i for i in range(chain.starts[node], chain.starts[node + 1])}
            assert {x: chain.probability[i] for x, i in links.items()} == pytest.approx(
                {x: n / counts.total() for x, n in counts.items()}
            )
            if state not in links:
                break
            node, history = chain.target[links[state]], (*history, state)
            assert labels[chain.state[node]] == state
            assert history[-len(chain.history(node)) :] == tuple(labels[s] for s in chain.history(node))


@pytest.mark.parametrize("order", range(4))
def test_a_fixed_order_has_the_likelihood_of_plain_counts(order):
    trails = oracle.random_trails(random.Random(order), 4, 80)
    model = tc.fit(trails, method="fixed", order=order)
    assert model.order == order
    assert model.log_likelihood == pytest.approx(oracle.log_likelihood(oracle.by_context(trails, order).values()))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_share_of_steps_is_stationary(order):
    """Lemma 7 of Chierichetti et al."""
    trails = oracle.random_trails(random.Random(order), 4, 80)
    model = tc.fit(trails, method="fixed", order=order, smoothing="none")
    chain = model.chain
    node_of = {tuple(model.labels[s] for s in chain.history(node)): node for node in range(len(chain))}
    share = np.zeros(len(chain))
    for history, counts in oracle.by_context(trails, order).items():
        share[node_of[history[max(history.count(None) - 1, 0) :]]] = counts.total()
    assert share @ chain.matrix() == pytest.approx(share)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--order", 2], "--order goes with --method fixed"),
        (["--method", "fixed"], "needs --order"),
        (["--method", "fixed", "--order", 3, "--max-order", 2], "above --max-order"),
        (["--method", "fixed", "--order", -1], "at least 0"),
        (["--method", "fixed", "--order", 1, "--min-count", 0], "at least 1"),
        (["--method", "fxied"], "Choose one of best, adaptive, fixed"),
        (["--smoothing", "laplace"], "tuned or none"),
        (["--smoothing", "none"], "--method fixed"),
    ],
)
def test_a_wrong_option_is_refused(cli, fixtures, options, words):
    assert words in cli.error("fit", fixtures / "shop.csv", *options)


@pytest.mark.parametrize(("log", "order"), [("news.txt", 1), ("shop.csv", 2), ("search_page.txt", 3)])
def test_the_default_stops_at_the_true_order(fixtures, log, order):
    assert tc.fit(fixtures / log, format="trails" if log.endswith(".txt") else None).order == order


def test_a_single_trail_still_gives_a_model_with_memory():
    model = tc.fit([list("abacad" * 50)], max_order=2)
    assert model.predict(["b", "a"], mid_trail=True).predictions[0].state == "c"
    assert model.details["held_out_bits"] is None


@pytest.mark.parametrize(
    ("name", "most"), [("msnbc990928.seq.gz", 2.22), ("wikispeedia.ngram.gz", 5.64), ("us_flights.ngram.gz", 3.11)]
)
def test_held_out_loss_on_the_public_logs(data, tmp_path, name, most):
    lines = gzip.decompress((data / name).read_bytes()).decode().splitlines(keepends=True)
    lines = [line for line in lines if "msnbc" not in name or line[0].isdigit()]
    (tmp_path / "test.txt").write_text("".join(lines[4::5]))
    del lines[4::5]
    (tmp_path / "train.txt").write_text("".join(lines))
    model = tc.fit(tmp_path / "train.txt", format="trails", max_order=8)
    assert model.score(tmp_path / "test.txt", format="trails").bits_per_step <= most
