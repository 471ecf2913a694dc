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
    assert "--time-format s, ms" in refusal(log, gap="1s")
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
