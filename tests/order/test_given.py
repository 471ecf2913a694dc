import json

import numpy as np
import pandas as pd
import pytest

import trailchain as tc
from benchmarks.given import UNRELATED, Site, measured
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.order.given import given_columns


@pytest.mark.parametrize(
    "site",
    [Site(order=2), Site("device", order=2), Site("dwell", values=2), Site(values=30, states=6, strength=1)],
    ids=["colour", "device", "dwell", "codes"],
)
def test_a_planted_gain_is_recovered(site):
    log = site.draw(1)
    [given], nats = measured(log, [site.column])
    assert given.significant
    assert given.gain_interval[0] < given.gain < given.gain_interval[1]
    assert given.gain * nats == pytest.approx(site.true_saving(log, max(given.order, site.order)), rel=0.2)
    json.dumps(given.to_dict(), allow_nan=False)


def test_unrelated_columns_and_one_that_repeats_the_history_add_nothing():
    found, _ = measured(Site(strength=0, order=2, trails=3000).draw(1), [*UNRELATED, "dwell", "user"])
    assert [given.column for given in found if given.significant] == []


def booking_log(dwell_decides):
    """Slow visitors to `hotel` book more often. The pause is before `hotel`, or else after it."""
    rng, rows = np.random.default_rng(0), []
    for user in range(3000):
        before, after = rng.choice([5, 90], 2)
        books = rng.random() < (0.41 if (before if dwell_decides else after) == 90 else 0.18)
        pages = ["search", "hotel", "book" if books else "search"]
        rows += [(user, page, second) for page, second in zip(pages, [0, before, before + after], strict=True)]
    log = pd.DataFrame(rows, columns=["user", "page", "second"])
    return log.assign(time=pd.to_datetime(log["second"] + 1.7e9, unit="s"))


def test_the_state_is_named_with_the_rates_that_the_log_shows():
    log = booking_log(dwell_decides=True)
    [given] = given_columns(tc.trails(log, user="user", state="page", time="time"), ["dwell"], 2, 1.0)
    [effect] = given.states
    slow, booked = log["second"][1::3].to_numpy() == 90, log["page"][2::3].to_numpy() == effect.next
    rates = {effect.when.startswith("under"): (effect.rate, effect.steps)}
    rates[effect.against.startswith("under")] = effect.other_rate, effect.other_steps
    assert effect.state == "hotel"
    assert rates == {False: (booked[slow].mean(), slow.sum()), True: (booked[~slow].mean(), (~slow).sum())}


def test_the_pause_after_an_event_is_not_used():
    trails = tc.trails(booking_log(dwell_decides=False), user="user", state="page", time="time")
    assert not given_columns(trails, ["dwell"], 2, 1.0)[0].significant


@pytest.mark.parametrize("effect", [0, 0.2])
def test_weighted_rows_count_as_their_copies(effect):
    rng = np.random.default_rng(2)
    shares = {"desktop": [0.25] * 4, "phone": [0.25 + effect, 0.25 - effect, 0.25, 0.25]}
    rows = [
        (f"{first} > {last}", device, n)
        for first in range(20)
        for device, p in shares.items()
        for last, n in zip("abcd", rng.multinomial(200, p), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["path", "device", "n"])
    trails = tc.trails(table, path="path", separator=">", weight="n", carry="device")
    assert given_columns(trails, ["device"], 1, 2.0)[0].significant == bool(effect)


def test_what_cannot_be_tested_is_said():
    log = booking_log(dwell_decides=True).assign(same="x", empty=None, id=lambda log: "u" + log["user"].astype(str))
    trails = tc.trails(log, user="user", state="page", time="time", carry=["same", "empty", "id"])
    assert [given.untested for given in given_columns(trails, ["same", "empty", "id"], 1, 1.0)] == [
        "it never varies",
        "it is always missing",
        "no two users share a value",
    ]
    with pytest.raises(TrailchainError, match="carry='second'"):
        given_columns(trails, ["second"], 1, 1.0)
    with pytest.raises(TrailchainError, match="needs a time"):
        given_columns(tc.trails([["a", "b"]]), ["dwell"], 1, 1.0)
    for few in (log[:1], log[:9]):
        assert given_columns(tc.trails(few, user="user", state="page", time="time"), ["dwell"], 1, 1.0)[0].untested


def test_a_column_that_holds_the_future_is_doubted():
    log = booking_log(dwell_decides=True).drop(columns="second")
    log["then"] = log.groupby("user")["page"].shift(-1)
    leak, honest = tc.sweep(log, given=['"then"', "dwell"], max_order=2).given
    assert honest.significant
    assert ["filled in after" in given.parts()[0] for given in (leak, honest)] == [True, False]


def test_a_few_bots_do_not_hide_a_column():
    log = booking_log(dwell_decides=True)
    clicks = [(-bot, ["hotel", "book", "search"][step % 3], step) for bot in (1, 2, 3) for step in range(600)]
    bots = pd.DataFrame(clicks, columns=["user", "page", "second"])
    bots["time"] = pd.to_datetime(bots["second"] + 1.7e9, unit="s")
    [given] = tc.sweep(pd.concat([log, bots]), user="user", state="page", time="time", given="dwell").given
    assert given.significant
    assert given.states[0].state == "hotel"
    assert "without 3 heavy users with 17% of the events" in str(given)
