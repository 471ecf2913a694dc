"""Seeded fuzzing of the project's own readers: any input gives a result that adds up, or a TrailchainError.

Refusing everything is no way to pass: each sample must be read right as it stands, and so must be some damaged ones.
TRAILCHAIN_FUZZ=20 runs twenty times as many cases.
"""

import os
import random
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.backends.duck import Database
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.times import duration, instant, iso
from trailchain.engine.logs.clock import read_clock
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.tables import open_frame

SEEDS = range(int(os.environ.get("TRAILCHAIN_FUZZ", "1")))
CASES = 12
PIECES = [
    *" \t\r\n\n,;>|\"'\\%#@-+.:/[](){}*$0129eTZ\0\x01\x1a\x1f\x85\ufeff\u2028é🛒٣²",
    "-1",
    "-2",
    "9" * 20,
    "nan",
    "\r\n",
]
REQUEST = '192.0.2.1 - - [01/Mar/2024:10:00:00 +0100] "GET /a?b HTTP/1.1" 200 5 "https://s.example/a" "Mozilla"\n'
SAMPLES = {
    "lines": ("% c\na > b\nc\n", {"format": "trails"}),
    "counted lines": ('a,"b",2\nc,1\n', {"format": "trails", "trailing_count": True}),
    "legend": ("% Different categories found in input file:\nx y\n1 2\n", {"format": "trails"}),
    "spmf": ("@ITEM=1=a\n1 -1 2 -1 -2\n3 -1\n", {"format": "spmf"}),
    "access log": (REQUEST * 2, {"format": "access-log", "referrer": "referrer"}),
    "table": ('Title\nuser,page\nu,"a"\nv,b\n', {}),
    "attribution": ("path,total_conversions,total_null\na > b,1,0\nc,0,2\n", {}),
    "json": ('{"user":1,"page":"a"}\n{"user":2,"page":"b","tags":["c"]}\n', {"user": "user", "state": "page"}),
}
TRAILS = {
    "lines": ["a b", "c"],
    "counted lines": ["a b", "a b", "c"],
    "legend": ["x y"],
    "spmf": ["3", "a 2"],
    "access log": ["/a /a /a"],  # the first referrer is a state too
    "table": ["a", "b"],
    "attribution": ["a b (conversion)", "c", "c"],
    "json": ["a", "b"],
}
TIMES = ["2024-03-01T10:00:00.5+01:00", "3/13/24 1:00 PM", "01/Mar/2024:10:00:00 +0100", "1709287200.5", "7", "10:00"]


def damaged(rng, text):
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(text) + 1)
        text = text[:place] + rng.choice([*PIECES, "", ""]) + text[place + rng.choice([0, 0, 1, 4]) :]
    return text


def is_read(log, **options):
    """False if the log is refused. If it is not, its account must add up."""
    try:
        trails = tc.trails(log, threads=1, **options)
    except tc.TrailchainError:
        return False
    account = trails.account
    assert account.rows == account.kept + sum(account.dropped.values())
    assert account.events >= account.trails > 0
    assert all(trails.labels[1:])
    return True


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_damaged_files(read, write, kind, seed):
    rng, (text, options) = random.Random(f"{kind}{seed}"), SAMPLES[kind]
    for ordinary in (text, text.rstrip("\n"), "\ufeff" + text.replace("\n", "\r\n") + "\r\n"):
        assert read(write(ordinary), **options).trails == TRAILS[kind]
    outcomes = [is_read(write(damaged(rng, text)), skip_bad_rows=case % 2 == 0, **options) for case in range(CASES)]
    assert any(outcomes)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_times(seed):
    rng, outcomes = random.Random(seed), []
    for time in TIMES:
        assert is_read(pd.DataFrame({"user": 1, "page": "a", "time": [time]}))
    for time in TIMES * 3:
        frame = pd.DataFrame({"user": 1, "page": "a", "time": [time] * rng.randrange(3) + [damaged(rng, time)]})
        unit = rng.choice([None, None, None, "d", "ns", "day-first", damaged(rng, "%d/%m/%Y")])
        outcomes.append(
            is_read(frame, time_format=unit, gap=rng.choice([None, "1m"]), skip_bad_rows=rng.random() < 0.5)
        )
    assert any(outcomes)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_maps(read, write, seed):
    rng, rules = random.Random(seed), 'a.*,A\n"(b|c)",B\n'
    kinds = ["state", "pattern", "glob", "prefix"]
    for kind in kinds:
        assert read([["a.*", "(b|c)"]], map=write(f"{kind},group\n{rules}")).trails == ["A B"]
    outcomes = [is_read([["a", "b"]], map=write(f"{kind},group\n{damaged(rng, rules)}")) for kind in kinds * 3]
    assert any(outcomes)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_durations_and_instants(seed):
    rng = random.Random(seed)
    for _ in range(3000):
        seconds = rng.randrange(10 ** rng.randint(1, 9))
        assert duration(f"{seconds * 1000}ms") == duration(f"{seconds // 60}m {seconds % 60}s") == seconds * 10**6
        assert instant(datetime.fromtimestamp(seconds, UTC).isoformat()) == seconds * 10**6
        with suppress(tc.TrailchainError):
            assert 0 <= duration(damaged(rng, rng.choice(["30m", "1h 5.5s", "999999w"])), "--gap") < 2**63
        with suppress(tc.TrailchainError):
            moment = instant(damaged(rng, rng.choice(["0001-01-01T00:00+01:00", "2024-03-01"])), "--since")
            assert instant(iso(moment), "--since") == moment


@pytest.mark.parametrize("seed", SEEDS)
def test_random_lines_are_split_as_python_splits_them(read, write, seed):
    rng = random.Random(seed)
    for separator in (" ", ",", ">", "::"):
        pieces = [separator] * 4 + ["\n", "\n", " ", "a", "b", "é", "\\", "'", "%C3", "\x01"]
        text = "a\n" + "".join(rng.choices(pieces, k=600))
        trails = [[state.strip(" ") for state in line.split(separator)] for line in text.split("\n")]
        wanted = sorted(filter(None, (list(filter(None, trail)) for trail in trails)))
        assert read(write(text), format="trails", separator=separator).lists == wanted


@pytest.mark.parametrize("seed", SEEDS)
def test_random_instants_are_read_back_exactly(seed):
    rng, texts, wanted = random.Random(seed), [], []
    for _ in range(2000):
        zone = timezone(timedelta(minutes=15 * rng.randint(-48, 56)))
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(3 * 10**15))
        date = rng.choice(["%Y-%m-%dT", "%Y/%m/%d ", "%d/%m/%Y ", "%d.%m.%y ", "%d/%b/%Y:", "%A, %B %d, %Y at "])
        clock = rng.choice(["%H:%M:%S.%f", "%I:%M:%S.%f %p"]) + rng.choice(["%z", " %z", " GMT%z"])
        text = moment.astimezone(zone).strftime(date + clock)
        texts.append(re.sub(r"(\d\d)$", r":\1", text) if rng.random() < 0.5 else text)
        wanted.append(instant(moment.isoformat(), ""))
    db = Database()
    columns = Columns(db, open_frame(db, pd.DataFrame({"t": texts})))
    clock = read_clock(columns, "t", ReadOptions(time_format="day-first"))
    found = db.execute(f"select t, {clock.microseconds} from {columns.source.relation}")
    assert [row for row, right in zip(found, wanted, strict=True) if row[1] != right] == []


def test_a_pattern_whose_error_duckdb_would_cut_inside_a_character(refusal, write):
    assert "Cannot read --time-format" in refusal(write("user,time,page\nu,1,a\n"), time_format="%d/%\u2028m")
