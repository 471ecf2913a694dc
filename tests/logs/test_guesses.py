"""Columns, orders and users that are found from a log's values."""

import json
import random

import pandas as pd
import pytest

import trailchain as tc

START = pd.Timestamp("2024-03-01 10:00")


@pytest.fixture(params=["csv", "parquet", "frame"])
def stored(request, tmp_path):
    def stored(frame):
        if request.param == "frame":
            return frame
        getattr(frame, f"to_{request.param}")(file := tmp_path / f"log.{request.param}", index=False)
        return file

    return stored


def visits(number, seconds=20):
    """Events in time order, with each trail's number and step, and the trails as `read` gives them."""
    rng = random.Random(number)
    trails = [rng.choices("abcd", k=rng.randint(2, 8)) for _ in range(number)]
    rows = [
        (user + 1, step, START + pd.Timedelta(seconds=7 * user + seconds * step), page)
        for user, trail in enumerate(trails)
        for step, page in enumerate(trail)
    ]
    frame = pd.DataFrame(rows, columns=["user", "n", "time", "page"]).sort_values("time", kind="stable")
    return frame.reset_index(drop=True), sorted(map(" ".join, trails))


@pytest.mark.parametrize(
    "header", ["user_session,x,action_type", "host,x,uri", "CaseID,x,ActivityID", "user,action_type,page"]
)
def test_more_usual_names(read, write, header):
    assert read(write(f"{header}\nk,1,a\nj,2,b\nk,3,c\n")).trails == ["a c", "b"]


def test_the_sites_own_host_is_no_user(read, refusal, write):
    assert "--user" in refusal(write("host,who,page\nwww.a.example,u,a\nshop.a.example,v,b\n"))
    assert read(write("host,session,page\na.example,s,a\nb.example,s,b\n")).trails == ["a b"]


def test_hosts_of_one_domain_are_no_users(refusal, write):
    assert "--user" in refusal(write("host,who,page\nblog.a.example,u,a\nshop.a.example,v,b\n"))


def test_a_sessions_number_counts_only_beside_a_user(read, refusal, write):
    assert read(write("user,session_no,page\nu,1,a\nu,2,b\nv,1,c\n")).trails == ["a", "b", "c"]
    assert "--user" in refusal(write("who,session_no,page\nu,1,a\nu,2,b\nv,1,c\n"))


def test_a_sparse_column_is_no_stand_in_for_the_state(refusal):
    frame = visits(50)[0].drop(columns="n").rename(columns={"page": "link"})
    assert "'link'" in refusal(frame.assign(event="view", product_id=frame.link.where(frame.link == "a")))


def test_a_time_of_day_finds_its_date_by_value(read, write):
    log = "user,birthday,seen_on,time,page\nu,1990-01-01,2024-03-02,09:00,b\nu,1990-01-01,2024-03-01,23:00,a\n"
    assert read(write(log)).trails == ["a b"]


@pytest.mark.parametrize(("first", "step"), [(1, 1), (0, 900), (500, 1), (1_700_000_000_000, 900)])
def test_a_column_that_runs_as_a_step_is_asked_about_under_any_name(read, refusal, first, step):
    frame, wanted = visits(50)
    frame = frame.assign(n=first + frame.n * step, time=START).sample(frac=1, random_state=1)
    assert "give --order-by n." in refusal(frame)
    assert read(frame, order_by="n").trails == wanted


def test_a_name_alone_breaks_no_ties(read):
    frame, wanted = visits(200, seconds=45)
    frame = frame.assign(time=frame.time.dt.floor("min"), n=random.Random(1).choices([7, 30, 90], k=len(frame)))
    assert read(frame.rename(columns={"n": "timeframe"})).trails == wanted


def test_a_state_must_change_within_trails(read, refusal, stored):
    frame, wanted = visits(50)
    frame = frame.drop(columns="n").assign(channel=frame.user % 3)
    assert "These do change: 'Status'" in refusal(stored(frame.rename(columns={"page": "Status"})))
    assert read(stored(frame.rename(columns={"page": "ActivityID"}))).trails == wanted
    assert read(stored(frame.assign(event="page_view"))).trails == wanted
    assert read(stored(frame), state="channel").account.states == 3


def test_a_state_may_change_late_or_be_all_there_is(read):
    frame = pd.DataFrame(
        {"user": [*range(6000)] * 3, "event": ["view"] * 17_999 + ["buy"], "ref": list("xyzzy") * 3600}
    )
    assert read(frame).account.states == 2
    assert read(frame[:-1].assign(ref=range(17_999))).account.states == 1


def test_a_day_of_the_month_is_no_time(read, refusal, stored):
    frame = pd.DataFrame({"year": 2024, "month": [4, 4, 5], "day": [30, 30, 1], "session": 7, "page": list("abc")})
    assert read(stored(frame)).trails == ["a b c"]
    assert read(stored(frame.assign(order=[1, 2, 3]).iloc[[1, 2, 0]])).trails == ["a b c"]
    assert read(stored(frame.assign(hour=[9, 23, 0], minute=50)), gap="1h").trails == ["a", "b c"]
    assert "--time none" in refusal(stored(frame.drop(columns="year")))
    assert read(stored(frame.assign(day=[1, 1, 2]).drop(columns=["year", "month"]))).trails == ["a b c"]


def test_a_time_must_be_able_to_order_a_trail(read, refusal, stored):
    frame, wanted = visits(50)
    frame = frame.drop(columns="n").rename(columns={"time": "seen"})
    for other in ({"created_at": START}, {"time": random.Random(1).choices(range(90), k=len(frame))}):
        assert "--time seen" in refusal(stored(frame.assign(**other)))
    assert read(stored(frame.assign(created_at=START)), time="seen").trails == wanted


@pytest.mark.parametrize(("name", "trails"), [("timeframe", 3000), ("offset_ms", 5), ("seq_no", 5), ("Order", 50)])
def test_a_step_or_offset_breaks_the_ties_of_a_date(read, stored, name, trails):
    frame, wanted = visits(trails)
    frame = frame.assign(n=frame.n * 900, time=frame.time.dt.strftime("%Y-%m-%d")).sample(frac=1, random_state=1)
    log = read(stored(frame.rename(columns={"n": name, "time": "eventdate"})))
    assert (log.trails, log.read.plan.options.order_by) == (wanted, name)


def test_a_column_that_rises_with_the_time_breaks_its_ties(read, stored):
    frame, wanted = visits(200)
    frame = frame.assign(time=frame.time.dt.floor("min"), price=frame.index % 7).sample(frac=1, random_state=1)
    assert read(stored(frame)).trails == wanted


def test_hours_and_minutes_break_the_ties_of_a_date(read, write):
    log = write("user,date,minute,hour,page\nu,2024-03-01,5,10,b\nu,2024-03-01,50,9,a\nu,2024-03-01,7,10,c\n")
    assert read(log).trails == ["a b c"]


def test_a_column_that_only_may_break_ties_is_asked_about(read, refusal, write):
    log = write("user,date,rel_time,page\nu,2024-03-01,50,b\nu,2024-03-01,7,a\nu,2024-03-01,90,c\n")
    assert "give --order-by rel_time" in refusal(log)
    assert read(log, order_by="rel_time").trails == ["a b c"]
    assert read(log, order_by="none").trails == ["b a c"]


@pytest.mark.parametrize("name", ["price", "duration_ms", "time_on_page", "order_id", "step", "position", "offset"])
def test_other_numbers_leave_ties_to_the_file(read, name):
    frame, wanted = visits(200, seconds=45)
    frame = frame.assign(time=frame.time.dt.floor("min"), n=random.Random(1).choices(range(999), k=len(frame)))
    assert read(frame.rename(columns={"n": name})).trails == wanted


@pytest.mark.parametrize("trails", [3, 3000])
def test_ties_run_backwards_in_a_log_that_does(read, stored, trails):
    frame, wanted = visits(trails)
    frame = frame.drop(columns="n").assign(time=frame.time.dt.floor("min"))
    assert read(stored(frame)).trails == read(stored(frame[::-1])).trails == wanted
    assert read(stored(frame[::-1].sort_values("user", kind="stable")), outside="z").trails == wanted
    assert read(stored(frame.sort_values("user", ascending=False, kind="stable"))).trails == wanted
    assert read(stored(frame[::-1]), order_by="none").trails != wanted


def test_files_that_each_run_newest_first(read, tmp_path):
    frame, wanted = visits(100)
    frame = frame.drop(columns="n").assign(time=frame.time.dt.floor("min"))
    for minute, part in frame.groupby(frame.time.dt.minute // 4):
        part[::-1].to_csv(tmp_path / f"{minute}.csv", index=False)
    assert read(tmp_path).trails == wanted


def test_a_model_repeats_what_was_found(cli, tmp_path):
    frame, _ = visits(200)
    frame = frame.assign(time=frame.time.dt.floor("min")).sample(frac=1, random_state=1)
    tc.fit(frame, method="fixed", order=1, time_zone="Europe/Paris").save(file := tmp_path / "model.duckdb")
    few = frame[frame.user < 4]  # too few to show what `n` is
    scored = tc.load(file).score(few).to_dict()
    assert scored == tc.load(file).score(few.sort_values("n"), order_by="n").to_dict()
    assert scored["input"]["first_time"] == "2024-03-01T09:00:00Z"
    assert "--time-zone cannot apply" in cli.run("export", file, "-o", tmp_path / "out", "--dialect", "duckdb").stderr
    assert "--time-zone cannot apply" in cli.run("compile", "--dialect", "duckdb", "--time-zone", "UTC").stderr


@pytest.mark.parametrize("guest", [None, "0", "-1", "0.0", "guest", "(anonymous)", "NA", "cookie"])
@pytest.mark.parametrize("session", ["s{}", "{}"])
def test_signing_in_does_not_cut_a_visit(read, stored, guest, session):
    frame, wanted = visits(60)
    before = (frame.n < 1) & (frame.user % 2 == 0) | (frame.user % 5 == 0)
    guests = "c" + frame.user.astype(str) if guest == "cookie" else guest
    frame = frame.assign(session=frame.user.map(session.format), user=frame.user.astype(str).mask(before, guests))
    log = read(stored(frame.drop(columns="n")))
    assert (log.trails, log.dropped) == (wanted, {})


def test_a_rare_sign_in_is_found_in_a_large_log():
    frame = pd.DataFrame({"session": [*range(1, 100_001)] * 3, "page": "a"})
    frame["user"] = frame.session.mask(frame.index == 77_777)
    assert tc.trails(frame).account.longest_trails[0] == tc.trails(frame).account.events / 100_000 == 3
    frame["user"] = frame.session.mask(frame.index < 500, 0)
    assert tc.trails(frame).account.trails == 100_000


@pytest.mark.parametrize("session", ["{}", "s{}", "image_{}_of_block_2", "170928720{}"])
@pytest.mark.parametrize("users", [2, 9])
def test_sessions_that_repeat_across_users_stay_apart(read, session, users):
    rows = [(user, session.format(n), "a") for n in (1, 2, 3) for user in range(users) for _ in "12"]
    frame = pd.DataFrame(rows, columns=["user", "session", "page"])
    frame["time"] = START + pd.to_timedelta(frame.index, unit="s")
    assert read(frame).trails == ["a a"] * 3 * users


def test_a_row_that_could_be_anyones_is_dropped(read, refusal, write):
    assert "3 (no user)" in refusal(write("user,session,page\n,1,a\n,1,b\n,2,c\n"))
    log = read(write("user,session,page\nu,1,a\nv,1,b\n,1,c\nu,2,d\n,2,e\n,,f\n"))
    assert (log.trails, log.dropped) == (["a", "b", "d"], {"no user": 3})
    log = read(write("user,session,page\nu,s1,a\n,s1,b\n,-1,c\n,-1,d\n"))
    assert (log.trails, log.dropped) == (["a b"], {"no user": 2})


@pytest.mark.parametrize("session", [None, "properties ->> '/$session_id'"])
def test_a_distinct_id_that_was_the_devices(read, write, session):
    ids = ["$device:d1", "d1", "ann", "$device:d2"]
    rows = [
        {"event": page, "properties": {"distinct_id": user, "$device_id": device, "$session_id": device * 2}}
        for page, user, device in zip("abcd", ids, ["d1", "d1", "d1", "d2"], strict=True)
    ]
    log = write("\n".join(map(json.dumps, rows)), "log.jsonl")
    assert read(log, user="properties.distinct_id", session=session).trails == ["a b c", "d"]


def test_advice_fits_the_file(refusal, write):
    for text in ("who,res,at\n501,view,1714550400\n", "who,res,line1,line2,at\nu,a,x,y,2024-03-01\n"):
        assert not any(advice in refusal(write(text)) for advice in ("--format", "--path", "each file"))
    for text in ("home,list,cart\nlist,home,cart\n", "home list\nlist cart\n"):
        assert "--format trails" in refusal(write(text))
