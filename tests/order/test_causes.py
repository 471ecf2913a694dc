"""The causes of a gain, on logs whose faults are known."""

import json
import pickle
import random
import re
import shlex

import pandas as pd
import pytest

import trailchain as tc
from benchmarks.faults import FAULTS, FIRST_SECOND, Site, faulty_log

STRONG = {fault: strengths[-1] for fault, (_, strengths) in FAULTS.items()} | {"top rows": 500, "kinds": 3}
STRONG |= {"short trails dropped": 6, "grouped states": 0.4}


def drawn(faults, order=1, events=20_000, seed=0):
    return faulty_log(Site(random.Random(seed), 15, 4, 6, order), events, faults)


def verdict(faults, **settings):
    log, options = drawn(faults, **settings)
    return tc.sweep(log, **options).verdict


def shares(found):
    return {cause.cause: cause.share for cause in found.causes}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_is_not_called_memory(fault):
    found = verdict({fault: STRONG[fault]})
    assert (found.markovian, found.order, found.causes[0].cause) == (None, 1, FAULTS[fault][0])
    assert found.gain_interval[0] > 0
    assert sum(shares(found).values()) == pytest.approx(1)
    assert found.text.startswith(f"The gain from history is not memory, but comes from {found.causes[0].what}")


@pytest.mark.parametrize("fault", FAULTS)
def test_memory_is_found_under_a_fault(fault):
    found = verdict({fault: STRONG[fault]}, order=2)
    assert found.markovian is False
    assert "sequence" in shares(found)


def test_memory_alone_is_given_no_fault_and_no_gain_has_no_cause():
    assert shares(verdict({}, order=2))["sequence"] > 0.8
    assert (verdict({}).causes, verdict({}).unchecked) == ((), ())


def test_two_faults_share_the_gain():
    found = verdict({"doubles": 1, "relinking": 0.6})
    assert found.markovian is None
    assert min(shares(found)["doubled_events"], shares(found)["change_over_time"]) > 0.1


def test_a_filter_does_not_hide_that_a_table_was_cut_off():
    found = verdict({"top rows": 500, "short trails dropped": 6}, events=40_000)
    assert found.markovian is None
    assert set(shares(found)) == {"filter", "weights"}


@pytest.mark.parametrize("fault", ["doubles", "bots", "images", "relinking"])
def test_the_option_that_the_verdict_names_removes_the_gain(cli, tmp_path, fault):
    drawn({fault: STRONG[fault]})[0].to_parquet(file := tmp_path / "log.parquet")
    [cause, *_] = cli.json("sweep", file)["verdict"]["causes"]
    options = shlex.split(re.match(r"(--\S+ (?:[/\d]\S* )?)+", cause["remedy"])[0])
    after = cli.json("sweep", file, *options)["verdict"]
    assert (after["order"], after["gain"], after["causes"]) == (1, 0, [])


def test_a_change_gets_its_date():
    rng, day = random.Random(0), 86_400
    site, rows = Site(rng, 15, 4, 6), []
    for user in range(3000):
        second = FIRST_SECOND + rng.randrange(30 * day)
        pages = site.trail(relinked=second > FIRST_SECOND + 11.5 * day)
        rows += [(user, second + step, page) for step, page in enumerate(pages)]
    found = tc.sweep(pd.DataFrame(rows, columns=["user", "time", "state"])).verdict
    assert "a change on 2023-11-26" in found.text


def test_a_change_is_found_inside_trails_that_span_the_period():
    rng = random.Random(0)
    site, rows = Site(rng, 12, 4, 10**9), []
    for user in range(200):
        trail = []
        for second in sorted(rng.sample(range(10**6), 100)):
            trail.append(site.step(trail, relinked=second > 400_000))
            rows.append((user, FIRST_SECOND + second, trail[-1]))
    found = tc.sweep(pd.DataFrame(rows, columns=["user", "time", "state"])).verdict
    assert (found.markovian, found.causes[0].cause) == (None, "change_over_time")


def test_users_who_return_to_earlier_states_are_going_back():
    rng = random.Random(0)
    site, trails = Site(rng, 40, 6, 10), []
    for _ in range(2000):
        trail = [site.step([])]
        while (page := site.step(trail)) is not None:
            trail.append(trail[-2] if len(trail) > 1 and rng.random() < 0.3 else page)
        trails.append(trail)
    found = tc.sweep(trails).verdict
    assert (found.markovian, found.causes[0].cause) == (False, "going_back")


def test_coarse_times_in_the_right_order_are_no_fault():
    log, options = drawn({}, order=2)
    log = log.sort_values(["user", "session", "time"]).assign(time=lambda log: log.time // 120 * 120)
    found = tc.sweep(log, **options).verdict
    assert (found.order, "tied_times" in shares(found)) == (2, False)


@pytest.mark.parametrize("events", [3000, 30_000])
def test_one_looping_user_does_not_hide_memory(fixtures, events):
    shop = pd.read_csv(fixtures / "shop.csv")[["user_id", "session_id", "timestamp", "page"]]
    times = pd.date_range("2024-03-05", periods=events, freq="s").strftime("%Y-%m-%d %H:%M:%S")
    pages = ["home", "product", "search", "product", "cart"] * (events // 5)
    bot = pd.DataFrame({"user_id": "bot", "session_id": "bot", "timestamp": times, "page": pages})
    clean, found = (tc.sweep(log).verdict for log in (shop, pd.concat([shop, bot])))
    assert (found.order, found.markovian, found.limited_by) == (2, False, clean.limited_by)
    assert found.gain == pytest.approx(clean.gain, rel=0.15)
    assert "--max-events" in found.text


def test_a_large_log_is_examined_on_a_sample_that_keeps_its_bots(monkeypatch):
    from trailchain.engine.order.causes import evidence

    monkeypatch.setattr(evidence, "WHOLE_STEPS", 8000)
    monkeypatch.setattr(evidence, "SAMPLED_STEPS", 8000)
    for fault in ("bots", "scaled weights", "ties"):
        found = verdict({fault: STRONG[fault]})
        assert (found.markovian, found.causes[0].cause) == (None, FAULTS[fault][0])
        assert "in a sample" in found.text


def test_counts_keep_what_was_measured_and_say_what_was_not(tmp_path):
    log, options = drawn({"doubles": 1})
    counts, whole = tc.count(log, **options), tc.sweep(log, **options).verdict
    counts.save(file := tmp_path / "counts.duckdb")
    for source in (counts, pickle.loads(pickle.dumps(counts)), file):
        assert tc.sweep(source).verdict == whole

    halves = [tc.count(log[log.user % 2 == half], **options) for half in (0, 1)]
    merged = tc.sweep(tc.merge(halves, allow=["overlap"])).verdict
    assert (merged.markovian, merged.causes[0].cause) == (None, "doubled_events")
    assert merged.unchecked == ("change_over_time",)

    regrouped = tc.sweep(file, top_states=10).verdict
    assert (regrouped.causes, len(regrouped.unchecked)) == ((), 9)
    assert "were not checked" in regrouped.text
    assert "--top-states" in regrouped.text


def test_a_saved_examination_names_no_user(tmp_path):
    log, options = drawn({"bots": 0.25})
    counts = tc.count(log.assign(user="person" + log.user.astype(str)), **options)
    document = json.dumps(counts.examined())
    assert "heavy_users" in document
    assert "person" not in document


def test_the_options_that_drop_events_agree_with_plain_python():
    rng = random.Random(0)
    trails = [rng.choices(["a", "a", "b", "b", "/x.PNG?v=2"], k=rng.randint(1, 9)) for _ in range(300)]
    log = pd.DataFrame(
        [(user, state) for user, trail in enumerate(trails) for state in trail], columns=["user", "state"]
    )
    pages = [[state for state in trail if "PNG" not in state] for trail in trails]
    single = [
        [state for at, state in enumerate(trail) if not at or trail[at - 1 : at + 1] != ["a", "a"]] for trail in pages
    ]
    expected = sorted(trail for trail in single if 0 < len(trail) <= 4)
    options = {"drop_assets": True, "drop_doubles": "a", "max_events": 4}
    for source in (log, trails):
        read = tc.trails(source, **options)
        frame = read.to_pandas()
        assert sorted(frame.states.repeat(frame.weight)) == expected
        assert read.account.events == sum(map(len, expected))
    assert tc.trails(log, **options).account.rows == len(log)
    model = tc.fit(log, method="fixed", order=3, **options)
    assert model.predict(["b", "a", "/x.PNG?v=2", "a"]).context == [None, "b", "a"]


def events_of(sessions, seconds=20):
    """A log of (user, trail) pairs, in order."""
    rows = [
        (user, number, FIRST_SECOND + 3600 * number + seconds * step, page)
        for number, (user, trail) in enumerate(sessions)
        for step, page in enumerate(trail)
    ]
    return pd.DataFrame(rows, columns=["user", "session", "time", "state"])


def test_ties_in_order_are_no_fault_where_traffic_runs_both_ways():
    rng, trails = random.Random(0), []
    for _ in range(1500):
        trail, direction = [rng.randrange(12)], rng.choice([-1, 1])
        while rng.random() > 0.12:
            direction *= 1 if rng.random() < 0.85 else -1
            trail.append((trail[-1] + direction) % 12)
        trails.append(trail)
    log = events_of(enumerate(trails), seconds=7)
    found = tc.sweep(log.assign(time=log.time // 60 * 60)).verdict
    assert (found.order, "tied_times" in shares(found)) == (2, False)
    assert "not going back" in found.text


@pytest.mark.parametrize("seed", range(6))
def test_routes_through_a_hub_are_memory_though_kinds_would_explain_them(seed):
    rng = random.Random(seed)
    ways = [(way, way if rng.random() < 0.8 else rng.randrange(4)) for way in rng.choices(range(4), k=2000)]
    assert tc.sweep([[f"in{first}", "hub", f"out{second}"] for first, second in ways]).verdict.order == 2


def test_many_regulars_with_memory_are_no_fault():
    rng = random.Random(0)
    casual, regular = Site(rng, 15, 4, 6), Site(rng, 15, 4, 6, order=2)
    sessions = [(user, casual.trail()) for user in range(2000)] + [(-1 - n % 40, regular.trail()) for n in range(2000)]
    found = tc.sweep(events_of(sessions)).verdict
    assert (found.markovian, "heavy_users" in shares(found)) == (False, False)


def test_a_landing_page_that_fires_twice_is_doubled():
    site = Site(random.Random(0), 15, 4, 6)
    found = tc.sweep([trail[:1] + trail for trail in (site.trail() for _ in range(3000))]).verdict
    assert (found.markovian, found.causes[0].cause) == (None, "doubled_events")


def test_kinds_may_change_from_visit_to_visit():
    rng = random.Random(0)
    site = Site(rng, 15, 4, 8)
    found = tc.sweep(events_of((visit // 6, site.trail(rng.randrange(3))) for visit in range(3000))).verdict
    assert (found.markovian, found.causes[0].what) == (None, "different kinds of visit")


def test_every_part_of_merged_counts_has_its_say():
    def part(faults, order, events, month):
        log, options = drawn(faults, order, events)
        return tc.count(log.assign(time=log.time + month * 10**7, user=log.user + month * 10**5), **options)

    doubled, remembering = part({"doubles": 1}, 1, 15_000, 0), [part({}, 2, 12_000, month) for month in (1, 2)]
    found = tc.sweep(tc.merge(doubled, remembering)).verdict
    assert (found.markovian, "doubled_events" in shares(found)) == (False, True)
    found = tc.sweep(tc.merge(doubled, part({}, 1, 25_000, 1))).verdict
    assert found.causes[0].cause == "doubled_events"
