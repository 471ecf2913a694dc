import numpy as np
import pandas as pd
import pytest

import trailchain as tc
from benchmarks.journeys_over_time import RELEASE, START, STEPS, chance_of_finishing, journeys
from trailchain.engine.base.times import duration, duration_text
from trailchain.engine.trails.open_trails import settled


def rows(read):
    return read.db.execute(f"select session_id, len(states) from {read.relation} order by 1")


@pytest.mark.parametrize("cut", [True, False])
def test_trails_are_left_out_by_their_start_and_cut_at_the_horizon(cut):
    log = journeys(0, 800, pause=1, under_way=True)
    [kept], found = settled([tc.trails(log)], "6d", cut=cut)
    began, horizon = log.groupby("session_id")["ts"].transform("min"), pd.Timedelta(days=6)
    late = began > log["ts"].max() - horizon
    early = ~late & (began < log["ts"].min() + pd.Timedelta(seconds=found.lead_in_seconds))
    past = log["ts"] - began > horizon
    assert rows(kept) == list(log[~late & ~early & ~(past & cut)].groupby("session_id").size().items())
    counts = [log["session_id"][marks].nunique() for marks in (late, early, ~late & ~early & past)]
    assert [found.too_late, found.under_way, found.outlasting] == counts and min(counts) > 0
    assert f"{found.too_late} trails that began too near" in found.sentences()


def test_short_sessions_and_logs_without_times_lose_nothing(fixtures):
    for log in (journeys(0, 5000), fixtures / "shop.csv", [["a", "b"]] * 99, journeys(0, 20, pause=5)):
        [kept], found = settled([read := tc.trails(log)])
        assert (kept, found.left_out, found.sentences()) == (read, 0, "")


def test_a_log_that_begins_with_the_product_has_no_lead_in():
    assert settled([tc.trails(journeys(0, 5000, pause=1))])[1].under_way == 0


def test_trails_far_longer_than_the_log_leave_both_sides_some():
    log, split = journeys(0, 3000, pause=10, under_way=True), (START + pd.Timedelta(days=28)).value // 1000
    [kept], found = settled([tc.trails(log)], side=f"start_time >= {split}")
    sides = kept.db.execute(f"select count(*) from {kept.relation} group by start_time >= {split}")
    assert len(sides) == 2 and min(sides)[0] > 50
    assert "go on for longer" in found.sentences()


def test_a_wrong_clock_does_not_move_the_edges():
    log = journeys(0, 3000, pause=1, under_way=True)
    strays = log[:2].assign(user_id=[-1, -2], ts=pd.to_datetime(["2009-01-01", "2036-01-01"]))
    clean, dirty = (settled([tc.trails(one)])[1] for one in (log, pd.concat([log, strays])))
    assert (dirty.horizon_seconds, dirty.kept) == (clean.horizon_seconds, clean.kept)


def test_a_funnel_does_not_take_open_trails_for_failures():
    log = journeys(3, 12000, pause=1.5, under_way=True)
    raw, fair = (tc.funnel(log, STEPS, by=RELEASE, horizon=horizon) for horizon in ("none", None))
    assert (raw.different, fair.different) == (True, False)
    assert [step.reached for step in raw.steps] == [step.reached for step in fair.steps]
    assert fair.steps[0].in_time == fair.steps[0].reached - fair.open_trails.left_out
    last = tc.funnel(log, STEPS).steps[-1]
    assert raw.steps[-1].rate_high < last.rate_low < chance_of_finishing() < last.rate_high


def test_a_duration_reads_back_as_it_is_shown():
    for seconds in [0, 59.6, 3599.7, 86399, *np.geomspace(0.001, 1e8, 200).tolist()]:
        assert duration(duration_text(seconds)) == pytest.approx(seconds * 1e6, rel=0.05)


def test_trails_that_show_up_after_the_lead_in_are_no_change_of_first_state():
    """All begin at one page, so a single trail under way stands out, and some pauses outlast any lead-in."""
    rng, trails = np.random.default_rng(0), 30_000
    days = rng.uniform(-60, 30, (trails, 1)) + np.cumsum(rng.lognormal(0, 1, (trails, 4)), axis=1)
    trail, place = np.nonzero((days >= 0) & (days < 30))
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(days[trail, place], "D")
    log = pd.DataFrame({"user_id": trail, "ts": times, "page": np.array(list("abcd"))[place]})
    found = tc.compare(log, split="2024-03-16")
    first = log.groupby("user_id").first().set_index("ts").sort_index()["page"] != "a"
    lead_in = pd.Timestamp("2024-03-01") + pd.Timedelta(seconds=found.open_trails.lead_in_seconds)
    gap = first[lead_in:"2024-03-15"].mean() - first["2024-03-16":].mean()
    assert found.open_trails.start_bias == pytest.approx(gap, rel=0.4)
    assert not found.different
    log.loc[(place == 0) & (trail % 10 == 0) & (times >= "2024-03-16"), "page"] = "b"
    assert [None] in [one.history for one in tc.compare(log, split="2024-03-16").transitions]
