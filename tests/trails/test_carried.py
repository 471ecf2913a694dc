"""Columns that stay beside their events, through every cut and filter."""

import random
from datetime import datetime, timedelta
from itertools import groupby

import duckdb
import pandas as pd
import pytest

import trailchain as tc

START = datetime(2024, 3, 1)


def random_log(rng):
    rows = []
    for user in range(30):
        time, previous = START + timedelta(minutes=rng.randrange(300)), None
        for _ in range(rng.randint(1, 20)):
            time += timedelta(minutes=rng.choice([0, 1, 1, 1, 40]))
            page, device = rng.choice("aabbcdx"), rng.choice(["phone", "desk", None])
            rows.append((user, time, page, rng.choice([previous] * 5 + ["a", None]), len(rows), device, len(rows) / 4))
            previous = page
    return rows


def plain_trails(rows, gap, referrer, outside, drop_self_loops, min_length, since):
    """Each trail's tag, and its events as (state, time, number, value)."""
    trails, last = [], None
    for user, time, page, came_from, number, device, paid in rows:
        joined = last and last[0] == user and not (gap and time - last[1] > gap) and outside not in (page, last[2])
        if not joined or (referrer and came_from != last[2]):
            entry = [(came_from, None, None, None)] if referrer and came_from not in (None, outside) else []
            trails.append((time, device, entry))
        trails[-1][2].append((page, time, number, paid))
        last = user, time, page
    for start, tag, events in trails:
        events = [next(run) for _, run in groupby(events, lambda e: e[0])] if drop_self_loops else events
        if events[-1][0] != outside and len(events) >= min_length and start >= since:
            yield tag, events


@pytest.mark.parametrize("seed", range(12))
def test_every_event_keeps_its_own_columns(seed):
    rng = random.Random(seed)
    rows = random_log(rng)
    options = {
        "gap": rng.choice([None, timedelta(minutes=30)]),
        "referrer": "came_from" if seed % 3 == 1 else None,
        "outside": "x" if seed % 3 == 2 else None,
        "drop_self_loops": seed % 2 == 0,
        "min_length": rng.choice([1, 3]),
        "since": START + timedelta(minutes=rng.choice([0, 100])),
    }
    log = pd.DataFrame(rows, columns=["user", "ts", "page", "came_from", "Number", "device", "paid"]).sample(frac=1)
    query = "select trail, tag, state, time, Number, value, position from events order by trail, position"
    found = tc.sql(log, query, order_by="number", carry="number", value="paid", tag="device", **options).rows
    trails = [list(events) for _, events in groupby(found, lambda row: row[0])]
    assert [(trail[0][1], [row[2:6] for row in trail]) for trail in trails] == list(plain_trails(rows, **options))
    assert all([row[6] for row in trail] == list(range(1, len(trail) + 1)) for trail in trails)


def test_columns_follow_their_events_through_grids_and_short_stays():
    log = pd.DataFrame({"user": 1, "time": [0, 50, 200, 210, 400, 600], "x": [0, 0, 1, 0, 2, 2], "y": 0, "n": range(6)})
    options = {"grid": "1x3", "screen": "3x1", "min_dwell": "100ms", "time_format": "ms", "carry": "n"}
    assert tc.sql(log, "select state, n from events order by position", **options).rows == [("1", 0), ("3", 4)]


def test_a_row_that_is_a_trail_gives_its_columns_to_every_event():
    log = pd.DataFrame({"steps": ["a > x > b > c"], "at": [START], "device": ["phone"]})
    events = tc.trails(log, path="steps", time="at", carry="device", outside="x").to_pandas("events")
    assert events[["trail", "position", "state", "device"]].to_numpy().tolist() == [
        [1, 1, "a", "phone"],
        [2, 1, "b", "phone"],
        [2, 2, "c", "phone"],
    ]
    assert events["time"].notna().tolist() == [True, False, False]


def test_nothing_is_carried_unless_it_is_asked_for(fixtures):
    plain, asked = (tc.trails(fixtures / "shop.csv", carry=carry) for carry in (None, ["time", "device"]))
    assert [name for name in plain.db.columns(plain.relation) if name.startswith("each")] == []
    assert list(asked.to_pandas().columns[-3:]) == ["event_times", "device", "weight"]


def test_trails_that_are_already_read_give_their_times(fixtures):
    shop = pd.read_csv(fixtures / "shop.csv", parse_dates=["timestamp"]).sort_values(
        ["user_id", "session_id", "timestamp"]
    )
    events = tc.trails(fixtures / "shop.csv").to_pandas("events")
    assert events["state"].tolist() == shop["page"].tolist()
    assert events["time"].tolist() == shop["timestamp"].dt.tz_localize(None).tolist()


def test_a_callers_own_table_called_events_is_not_hidden(fixtures):
    mine = duckdb.connect()
    mine.execute(f"create table events as from '{fixtures / 'shop.csv'}'")
    query = "select count(distinct device), (select count(*) from states) from events"
    assert tc.sql("events", query, connection=mine).rows == [(2, 9)]


def test_only_a_log_has_events(cli, fixtures):
    assert "keep no `events`" in cli.error("sql", fixtures / "format-1" / "counts.duckdb", "from events")
    assert "--carry cannot apply" in cli.error(
        "sql", fixtures / "news.txt", "from events", "--format", "trails", "--carry", "time"
    )


def test_a_carried_column_hides_no_built_in_one():
    trails = tc.trails(pd.DataFrame({"user": 1, "page": ["a"], "Length": [7]}), carry="length")
    assert trails.to_pandas()[["length", "carried_Length"]].map(str).to_numpy().tolist() == [["1", "[7]"]]


def test_trails_notice_that_their_file_has_changed(fixtures, tmp_path):
    shop = pd.read_csv(fixtures / "shop.csv", parse_dates=["timestamp"])
    shop.to_parquet(tmp_path / "log.parquet")
    trails = tc.trails(tmp_path / "log.parquet")
    shop[:100].to_parquet(tmp_path / "log.parquet")
    with pytest.raises(tc.TrailchainError, match="has changed"):
        trails.to_pandas("events")
