import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest

from trailchain.engine.base.times import duration

# The second comes 30 minutes after the first, and the third a little more than 30 minutes after that.
MOMENTS = [datetime(2024, 3, 13, hour, minute, tzinfo=UTC) for hour, minute in [(11, 45), (12, 15), (12, 46)]]
PARIS = timezone(timedelta(hours=1))
PATTERNS = """%Y-%m-%dT%H:%M:%SZ|%Y-%m-%d %H:%M:%S|%Y-%m-%d %H:%M|%Y-%m-%d %H:%M:%S.%f UTC
%Y/%m/%d %H:%M:%S.000
%m/%d/%Y %H:%M|%m/%d/%Y %I:%M %p|%m/%d/%Y, %I:%M:%S\u202f%p
%d/%m/%Y %H:%M:%S|%d.%m.%Y %H:%M|%d-%m-%y %H:%M|%m/%d/%y %H:%M
%Y-%m-%d %I:%M %p|%Y-%m-%d %H:%M:%S,000|%Y.%m.%d %H.%M.%S|%Y%m%dT%H%M%SZ
%Y%m%d%H%M%S|%Y%m%d%H%M|%d-%b-%y %H:%M|%B %d, %Y %I:%M %p
%a, %d %b %Y %H:%M:%S GMT|%Y-%m-%dt%H:%M:%Sz"""
ZONED = ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S %z", "[%d/%b/%Y:%H:%M:%S %z]", "%Y-%m-%dT%H:%M+01:00"]
SPELLINGS = (
    [[moment.strftime(pattern) for moment in MOMENTS] for pattern in PATTERNS.replace("\n", "|").split("|")]
    + [[moment.astimezone(PARIS).strftime(pattern) for moment in MOMENTS] for pattern in ZONED]
    + [[f"{moment.timestamp():.0f}{end}" for moment in MOMENTS] for end in ("", ".0", ",0", "000", "000000", "0" * 9)]
    + [["2024-03-13T13:45:00+02:00", "2024-03-13 12:15:00", "2024-03-13T07:16:00-05:30"]]
    + [["1710330300", "1710332100000", "1710333960000000"]]
)


def log_of(times, states="abcdef"):
    return "user;time;page\n" + "".join(
        reversed([f"u;{time};{state}\n" for time, state in zip(times, states, strict=False)])
    )


@pytest.mark.parametrize("times", SPELLINGS, ids=lambda times: times[1])
def test_each_spelling_gives_the_same_instants(read, write, times):
    log = read(write(log_of(times)), gap="30m")
    assert log.trails == ["a b", "c"]
    assert (log.account.first_time, log.account.last_time) == ("2024-03-13T11:45:00Z", "2024-03-13T12:46:00Z")


def test_typed_times(read):
    moments = pd.Series(MOMENTS)
    seconds = moments.map(datetime.timestamp)
    for times in (
        moments.dt.tz_convert("Asia/Tokyo"),
        moments.dt.tz_localize(None),
        seconds,
        seconds.astype(int) * 1000,
    ):
        log = read(pd.DataFrame({"user": 1, "time": times, "page": list("abc")})[::-1], gap="30m")
        assert (log.trails, log.account.first_time) == (["a b", "c"], "2024-03-13T11:45:00Z")


def test_the_finest_digits_still_order_events(read, write):
    for start in ("1710330300.00000", "171033030000000000", "2024-03-13T11:45:00.00000000", "0.00000", "1" + "0" * 13):
        assert read(write(log_of([start + digit for digit in "123"]))).trails == ["a b c"]
    times = pd.to_datetime([1710330300000000002, 1710330300000000001], unit="ns")
    assert read(pd.DataFrame({"user": 1, "time": times, "page": ["b", "a"]})).trails == ["a b"]


def test_step_numbers_order_events_but_have_no_unit(read, refusal, write):
    log = write(log_of([-1, 9, 10, 2000]))
    assert (read(log).trails, read(log).account.first_time) == (["a b c d"], None)
    assert "--time-format d, s, ms" in refusal(log, gap="1s")
    assert read(log, gap="1s", time_format="ms").trails == ["a b c", "d"]
    assert read(log, gap="1s", time_format="s").trails == ["a", "b c", "d"]
    assert "--since cannot apply" in refusal(log, since="2024-01-01")


def test_hours_written_as_digits_are_not_epoch_seconds(read, write):
    log = read(write(log_of([2024031310, 2024031311])), gap="30m")
    assert (log.trails, log.account.first_time) == (["a", "b"], "2024-03-13T10:00:00Z")


def test_day_and_month_are_never_guessed_where_it_matters(read, refusal, write):
    log = write(log_of(["1/2/2024 10:00", "2/1/2024 10:00"]))
    assert "--time-format day-first or --time-format month-first" in refusal(log)
    assert read(log, time_format="month-first").trails == ["a b"]
    assert read(log, time_format="day-first").trails == read(log, time_format="%d/%m/%Y %H:%M").trails == ["b a"]
    midnight = write(log_of(["3/1/2024 23:59", "3/2/2024 0:01"]))
    assert (read(midnight).trails, read(midnight).account.first_time) == (["a b"], None)
    assert "day-first" in refusal(midnight, gap="30m")
    assert read(write(log_of(["3/1/2024 9:00", "3/1/2024 10:00"])), gap="30m").trails == ["a", "b"]
    assert read(write(log_of(["02.01.2024", "01.03.2024"]))).account.last_time == "2024-03-01T00:00:00Z"
    assert "one spelling" in refusal(write(log_of(["13/1/2024", "1/13/2024"])))
    assert "two-digit years" in refusal(write(log_of(["24/03/01", "24/03/02"])))


def test_one_late_date_settles_the_order(read, write):
    log = write("user,time,page\n" + "u,1/2/2024,a\n" * 5000 + "u,1/13/2024,b\n")
    assert read(log).account.first_time == "2024-01-02T00:00:00Z"


def test_a_time_of_day_takes_its_date_from_the_date_column(read, write):
    log = write("user,date,time,page\nu,2024-03-02,0:01,b\nu,2024-03-01,23:59:30,a\n")
    assert read(log, gap="2m").trails == ["a b"]
    assert read(write(log_of(["9:00 AM", "9:10 AM", "1:00 PM"])), gap="30m").trails == ["a b", "c"]


@pytest.mark.parametrize("time", ["soon", "2024-02-30 10:00", "2024-03-01 25:00", "1/2/2024", "infinity", "45:00.0"])
def test_an_unreadable_time_stops_the_run_or_is_counted(read, refusal, write, time):
    log = write("user,time,page\n" + "u,2024-03-01 10:00,a\n" * 3000 + f"u,{time},b\n")
    assert f"log.csv, line 3002: Cannot read the time «{time}»" in refusal(log)
    assert read(log, skip_bad_rows=True).dropped == {"unreadable time": 1}


def test_the_machines_zone_changes_nothing(write):
    log = write(log_of(["2024-03-10 01:50:00", "2024-03-10 02:10", "3/10/2024 3:00"]))
    code = f"import trailchain as tc; a = tc.trails({str(log)!r}, gap='30m', time_format='month-first').account"
    code += "; print(a.first_time, a.trails)"
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | {"TZ": "America/New_York"}, capture_output=True)
    assert run.stdout == b"2024-03-10T01:50:00Z 2\n"


def test_since_and_until_keep_whole_trails_by_their_start(read, write):
    log = write("user,time,page\nu,2024-03-01 23:59,a\nu,2024-03-02 00:01,b\nv,2024-03-02,c\nw,2024-03-03,d\n")
    assert read(log, until="2024-03-02").trails == ["a b"]
    assert read(log, since=datetime(2024, 3, 2), until="2024-03-03T01:00+01:00").trails == ["c"]


def test_durations():
    spellings = ["90m", "1.5h", "1h30m", "1 hour 30 min", "5400S", " 90 minutes "]
    assert {duration(text, "--gap") for text in spellings} == {5400 * 10**6}


@pytest.mark.parametrize(
    ("zone", "times"),
    [
        ("Europe/London", ["2024-03-31 00:50:00 GMT", "2024-03-31 02:05:00 BST", "2024-03-31 02:10:00 BST"]),
        ("Europe/London", ["31/03/2024 00:50 GMT", "31/03/2024 02:05 BST", "31 Mar 2024 2:10 AM BST"]),
        ("Europe/London", ["2024-03-31 00:50:00", "2024-03-31T02:05", "31 Mar 2024 02:10"]),
        ("Asia/Kolkata", ["2024-03-31T00:50:00Z", "2024-03-31 06:35:00 IST", "2024-03-31 03:10:00+02:00"]),
        ("America/Chicago", ["2024-03-30 18:50:00 CST", "2024-03-30 20:05:00 CDT", "2024-03-31 01:10:00 UTC"]),
        (None, ["2024-03-30 20:50:00 EDT", "2024-03-30 20:05:00 EST", "2024-03-31 03:10:00 CEST"]),
        (None, ["2024-03-31 00:50:00 Europe/London", "2024-03-31 02:05:00 +0100 BST", "2024-03-31 03:10 GMT+2"]),
    ],
)
def test_zones(read, write, zone, times):
    log = read(write(log_of(times)), gap="15m", time_zone=zone)
    assert log.trails == ["a b c"]
    assert (log.account.first_time, log.account.last_time) == ("2024-03-31T00:50:00Z", "2024-03-31T01:10:00Z")


def test_a_shared_abbreviation_is_never_guessed_or_skipped(read, refusal, write):
    log = write("user,time,page\n" + "u,2024-03-01 10:00:00 GMT,a\n" * 3000 + "u,2024-04-01 10:00:00 BST,b\n")
    for options in ({}, {"skip_bad_rows": True}, {"time_zone": "Asia/Tokyo"}):
        assert "line 3002" in refusal(log, **options)
        assert "--time-zone" in refusal(log, **options)
    unix = write(log_of(["Mon Apr 1 10:00:00 BST 2024"]))
    pattern = "%a %b %d %H:%M:%S %Z %Y"
    assert "--time-zone" in refusal(unix, time_format=pattern)
    assert read(unix, time_format=pattern, time_zone="Europe/London").account.first_time == "2024-04-01T09:00:00Z"


def test_options_for_times_apply_or_are_refused(read, refusal):
    frame = pd.DataFrame({"user": 1, "time": pd.to_datetime(["2024-07-01 12:00"]), "page": "a"})
    assert read(frame, time_zone="Europe/Paris").account.first_time == "2024-07-01T10:00:00Z"
    assert "Unknown --time-zone 'BST'" in refusal(frame, time_zone="BST")
    assert "--time-format cannot apply" in refusal(frame, time_format="ms")
    for times in (frame.time.dt.tz_localize("UTC"), 1719835200, "12:00"):
        assert "--time-zone cannot apply" in refusal(frame.assign(time=times), time_zone="Europe/Paris")


@pytest.mark.parametrize(
    ("real", "placeholder"),
    [
        ("1714550400", "0"),
        ("1714550400000", "-1"),
        ("1714550400", "253402300799"),
        ("5/13/2024 10:00", "12/30/1899 0:00"),
    ]
    + [("2024-05-01 10:00:00", f"{day} 00:00:00") for day in ("1970-01-01", "0001-01-01", "9999-12-31", "1900-01-01")]
    + [("2024-05-01T10:00:00Z", "1969-12-31T19:00:00-05:00")],
)
@pytest.mark.parametrize("copies", [1, 2500])
def test_a_placeholder_among_real_times_is_a_bad_row(read, refusal, write, real, placeholder, copies):
    log = write(f"user,paid,time,page\n0,0,{real},a\n" + f"0,0,{placeholder},a\n" * copies + f"0,-1,{real},c\n")
    assert f"line 3: Cannot read the time «{placeholder}»" in refusal(log)
    kept = read(log, skip_bad_rows=True)
    assert (kept.trails, kept.dropped) == (["a c"], {"unreadable time": copies})


def test_placeholders_in_frames_and_in_paths(refusal):
    frame = pd.DataFrame({"user": 1, "time": pd.to_datetime(["2024-05-01", "1970-01-01"]), "page": "a"})
    assert "stands for no time" in refusal(frame)
    assert "stands for no time" in refusal(frame, path="page", time="time")


@pytest.mark.parametrize(
    "times",
    [
        [0, 0, 5],
        ["1970-01-01 00:00", "1970-01-01 00:05", "1970-01-09 10:00"],
        ["1900-01-01", "1970-01-01", "1975-05-05"],
    ],
)
def test_early_times_are_no_placeholders_among_their_like(read, write, times):
    assert read(write("user,time,page\n" + "".join(f"u,{time},a\n" for time in times))).trails == ["a a a"]
