import random

import pytest

import trailchain as tc
from trailchain.engine.base.errors import TrailchainError

RESIDUAL = {"method": "compress", "residual": True}


def hubs(seed, trails, older=0):
    """Each hub has its own four ways out. At hubs 0 and 1, the parity of the way in favours two of them."""
    rng, log = random.Random(seed), []
    for _ in range(trails):
        hub, source = rng.randrange(4), rng.randrange(12)
        odds = [1, 1, 1, 1] if hub > 1 else [9, 9, 1, 1] if source % 2 else [1, 1, 9, 9]
        log.append([f"in{source}", *["via"] * older, f"hub{hub}", f"out{hub}.{rng.choices(range(4), odds)[0]}"])
    return log


@pytest.mark.parametrize("order", [2, 3])
def test_the_planted_classes_are_found_and_beat_order_1(order, tmp_path):
    log, later = hubs(0, 4000, order - 2), hubs(1, 2000, order - 2)
    tc.fit(log, order=order, distributions=4, **RESIDUAL).save(tmp_path / "model.duckdb")
    model, first = tc.load(tmp_path / "model.duckdb"), tc.fit(log, method="fixed", order=1)
    assert model.to_dict()["state_classes"] == {"hub0": 2, "hub1": 2}
    assert model.to_dict()["distributions"] == first.to_dict()["distributions"] + 4
    for source in range(12):
        chances = {
            p.state: p.probability for p in model.predict([f"in{source}", *["via"] * (order - 2), "hub0"]).predictions
        }
        assert chances["out0.0"] + chances["out0.1"] == pytest.approx(0.9 if source % 2 else 0.1, abs=0.08)
    # Half of the trails have one step that saves 1 - H(0.1) bits.
    saved = first.score(later).bits_per_step - model.score(later).bits_per_step
    assert saved == pytest.approx(0.531 / 2 / (order + 2), rel=0.2)
    assert model.to_dict()["held_out_bits"] < model.to_dict()["order_1_held_out_bits"]


@pytest.mark.parametrize("smoothing", ["tuned", "none"])
@pytest.mark.parametrize("log", [[["a"]], [["a", "b", "a"]] * 40, hubs(2, 30)], ids=["one", "alike", "few"])
def test_small_logs_give_sound_models(log, smoothing, tmp_path):
    tc.fit(log, order=4, distributions=100, smoothing=smoothing, **RESIDUAL).save(tmp_path / "model.duckdb")
    assert tc.load(tmp_path / "model.duckdb").score(log).bits_per_step < 3


def test_a_log_without_memory_loses_nothing(fixtures):
    lines = [line.split(" > ") for line in (fixtures / "news.txt").read_text().splitlines()]
    models = tc.fit(lines[:2000], order=2, distributions=50, **RESIDUAL), tc.fit(lines[:2000], method="fixed", order=1)
    pooled, first = (model.score(lines[2000:]).bits_per_step for model in models)
    assert pooled < first * 1.003


def test_order_1_leaves_nothing_to_pool():
    with pytest.raises(TrailchainError, match="at least 2"):
        tc.fit(hubs(0, 10), order=1, distributions=4, **RESIDUAL)


def test_the_exact_form_gives_its_held_out_loss_and_points_here():
    model = tc.fit(hubs(0, 500), method="compress", order=2, distributions=2, time_limit=0.5)
    assert model.to_dict()["held_out_bits"] > model.to_dict()["order_1_held_out_bits"]
    assert "--residual" in str(model)


def test_it_beats_order_1_on_wikispeedia(data):
    trails = tc.trails(data / "wikispeedia.ngram.gz")
    found = tc.fit(trails, order=2, distributions=64, **RESIDUAL).to_dict()
    assert found["held_out_bits"] < found["order_1_held_out_bits"] - 0.005
