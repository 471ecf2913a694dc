import random
from datetime import datetime, timedelta

import oracle
import pandas as pd
import pytest

import trailchain as tc

DAYS = ["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04"]


@pytest.fixture(scope="module")
def log():
    """Visits that begin late in the evening, from 29 February to 4 March. Each day has a page of its own."""
    rng, rows = random.Random(2), []
    for _ in range(600):
        user, day = rng.randrange(200), rng.randrange(5)
        time = datetime(2024, 2, 29, 22) + timedelta(days=day, seconds=rng.randrange(7200))
        for _ in range(rng.randint(1, 9)):
            rows.append((user, time, rng.choice(["a", "b", "c", f"day {day}"])))
            time += timedelta(minutes=rng.randrange(1, 25))
    return pd.DataFrame(rows, columns=["user_id", "ts", "page"])


def days(log, first, stop, **options):
    return tc.count(log, since=DAYS[first], until=DAYS[stop], **({"gap": "30m", "max_order": 3} | options))


def test_days_add_up_to_the_whole(cli, log, tmp_path, caplog):
    for day in range(3):
        start = pd.Timestamp(DAYS[day])
        nearby = log[log.ts.between(start - pd.Timedelta("3h"), start + pd.Timedelta("47h"))]
        days(nearby, day, day + 1).save(tmp_path / f"day{day}.duckdb")
    cli.text("merge", tmp_path / "day*.duckdb", "-o", tmp_path / "all.duckdb")
    merged, whole = tc.load(tmp_path / "all.duckdb"), days(log, 0, 3)
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == []
    assert oracle.labelled(merged, with_folds=True) == oracle.labelled(whole, with_folds=True)
    for name in ("kept", "events", "trails", "states", "longest_trails", "first_time", "last_time"):
        assert getattr(merged.account, name) == getattr(whole.account, name)
    assert oracle.labelled(tc.count(tmp_path / "day[12].duckdb")) == oracle.labelled(days(log, 1, 3))


def test_logs_that_stop_at_midnight_are_warned_of(log, tmp_path, caplog):
    first, second = (log[log.ts.dt.day == day] for day in (1, 2))
    merged = tc.merge(tc.count(first, gap="30m"), tc.count(second, gap="30m"))
    assert merged.account.trails > tc.count(pd.concat([first, second]), gap="30m").account.trails
    assert "stopped at the edge" in caplog.text
    days(first, 0, 1).save(tmp_path / "c.duckdb")
    assert "not clear of `since`" in caplog.text
    assert "not clear of `until`" in caplog.text


def test_input_that_ends_inside_a_kept_trail_is_warned_of(log, tmp_path, caplog):
    days(log[log.ts < "2024-03-02 00:20"], 0, 1).save(tmp_path / "c.duckdb")
    assert ("`until`" in caplog.text, "`since`" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"first": 0, "stop": 2}, "overlap"),
        ({"first": 0, "stop": 1, "max_order": 2}, "the same counts"),
        ({"gap": "1h"}, "differ in `gap`: 30m and 1h"),
        ({"min_length": 2}, "differ in `min_length`: not given and 2"),
        ({"where": "page <> 'a'"}, "differ in `where`"),
        ({"top_states": 2}, "differ in their sets of top states"),
    ],
)
def test_counts_that_do_not_add_up_are_refused(log, second, words):
    with pytest.raises(tc.TrailchainError, match=words):
        tc.merge(days(log, 0, 1), days(log, **({"first": 1, "stop": 2} | second)))


def test_a_sum_remembers_its_parts(cli, log, tmp_path):
    tc.merge(days(log, 0, 1), days(log, 2, 3)).save(tmp_path / "two.duckdb")
    with pytest.raises(tc.TrailchainError, match="the same counts"):
        tc.merge(tmp_path / "two.duckdb", days(log, 2, 3))
    assert "the same counts" in cli.error("merge", *[tmp_path / "two.duckdb"] * 2, "-o", tmp_path / "x")
    filled = tc.merge(tmp_path / "two.duckdb", days(log, 1, 2, gap="1800s", max_order=2))
    assert oracle.labelled(filled) == oracle.labelled(days(log, 0, 3, max_order=2))


def test_top_states_apply_to_the_sum(log):
    with pytest.raises(tc.TrailchainError, match="apply it after merging"):
        tc.merge(days(log, 0, 1, top_states=4), days(log, 1, 2, top_states=4))
    merged = tc.merge([days(log, 0, 1), days(log, 1, 2)], top_states=4)
    assert oracle.labelled(merged) == oracle.labelled(days(log, 0, 2, top_states=4))


def test_different_users_may_share_a_range_on_request(log):
    halves = [days(log, 0, 3, where=f"user_id % 2 = {half}") for half in (0, 1)]
    merged = tc.merge(halves, allow=["overlap", "where"])
    assert oracle.labelled(merged, with_folds=True) == oracle.labelled(days(log, 0, 3), with_folds=True)


def test_a_trail_seen_once_a_part_is_spread_over_the_folds():
    merged = tc.merge([tc.count([["a", "b"], [f"own {part}"]], max_order=1) for part in range(12)])
    folds = {fold: n for (history, _, fold), n in oracle.labelled(merged, with_folds=True).items() if history == ("a",)}
    assert sum(folds.values()) == 12
    assert len(folds) > 4
