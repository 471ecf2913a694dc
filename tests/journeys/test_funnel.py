import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import trailchain as tc
from benchmarks.journeys_over_time import STEPS, chance_of_finishing, journeys
from trailchain.engine.journeys.rates import Contrast, Rates, p_values, products

START = pd.Timestamp("2024-03-01")
FUNNELS = [["a", "b", "c"], ["a", "a", "b", "a"], [["a", "b"], "c", ["b", "d"]], ["d", "c"]]


def random_log(seed, weighted=False):
    """Trails as (group, weight, [(state, second)]), and their events. Some events share a time."""
    rng, trails, rows = random.Random(seed), [], []
    for number in range(150):
        seconds = sorted(rng.choices(range(60), k=rng.randint(1, 14)))
        visits = [(rng.choice("aabbcde"), second) for second in seconds]
        group, weight = rng.choice("xy"), rng.randint(1, 4) if weighted else 1
        trails.append((group, weight, visits))
        for place, (state, second) in enumerate(visits):
            time = START + pd.Timedelta(seconds=second)
            rows.append((number // 3, number, time, state, "later" if place else group, weight))
    rows.sort(key=lambda row: row[2])
    return trails, pd.DataFrame(rows, columns=["user_id", "session_id", "ts", "page", "arm", "copies"])


def attempts(visits, steps, window):
    """The places of every way to take some of the steps in order, by brute force."""
    found = [(place,) for place, (state, _) in enumerate(visits) if state in list(steps[0])]
    for attempt in found:
        found += [
            (*attempt, place)
            for place, (state, second) in enumerate(visits)
            if len(attempt) < len(steps) and place > attempt[-1] and state in list(steps[len(attempt)])
            if window is None or second - visits[attempt[0]][1] <= window
        ]
    return found


def check(reaches, trails, steps, window):
    seconds = [[] for _ in steps]
    for _, weight, visits in trails:
        best = min(attempts(visits, steps, window), key=lambda places: (-len(places), places), default=())
        for step, place in enumerate(best):
            seconds[step] += [visits[place][1] - visits[best[0]][1]] * weight
    assert [reach.reached for reach in reaches] == list(map(len, seconds))
    for reach, own in zip(reaches, seconds, strict=True):
        assert reach.rate == pytest.approx(len(own) / len(seconds[0]))
        expected = pytest.approx(np.quantile(own, [0.5, 0.9]).tolist()) if own else [None, None]
        assert [reach.median_seconds, reach.p90_seconds] == expected


@pytest.mark.parametrize("seed", range(12))
def test_funnels_are_those_that_brute_force_finds(seed, monkeypatch):
    """`examine` has the log read for the steps' events alone, as a large one is. Half the trails count as long."""
    monkeypatch.setattr("trailchain.engine.journeys.funnels.progress.LONGEST_SEARCHED", 8)
    steps, window = FUNNELS[seed % 4], [None, 8, 20][seed % 3]
    options = [{}, {"examine": 10**6}, {"weight": "copies"}, {"examine": 10**6}][seed // 3]
    trails, frame = random_log(seed, weighted="weight" in options)
    found = tc.funnel(frame, steps, within=window and f"{window}s", by="arm", horizon="none", **options)
    check(found.steps, trails, steps, window)
    assert [group.group for group in found.groups] == ["x", "y"]
    for group in found.groups:
        check(group.steps, [trail for trail in trails if trail[0] == group.group], steps, window)

    following = [Counter() for _ in steps]
    for _, weight, visits in trails:
        if tried := attempts(visits, steps, window):
            level = max(map(len, tried))
            arrival = min(places[-1] for places in tried if len(places) == level)
            following[level - 1][[*visits, [None]][arrival + 1][0]] += weight
    for step, expected in zip(found.steps[:-1], following, strict=False):
        assert step.stopped == expected.total()
        assert [one.n for one in step.next] == [n for _, n in expected.most_common(5)]
        assert all(one.n == expected[one.state] == round(one.share * step.stopped) for one in step.next)


@pytest.mark.parametrize("seed", range(6))
def test_counts_agree_with_clickhouse(seed, tmp_path):
    """ClickHouse orders equal times by step and lets one event take several steps, so these logs have neither."""
    chdb = pytest.importorskip("chdb", reason="the `clickhouse` extra is not installed")
    rng, file = np.random.default_rng(seed), tmp_path / "log.parquet"
    times = START + pd.to_timedelta(rng.permutation(4000), "s")
    pd.DataFrame({"user_id": rng.integers(0, 150, 4000), "ts": times, "page": rng.integers(0, 9, 4000)}).to_parquet(
        file
    )
    steps, window = [[0], [1, 2], [3], [4]], [150, 700, 5000][seed % 3]
    conditions = ", ".join(f"page in {step}" for step in steps)
    levels = f"select windowFunnel({window})(toDateTime(ts), {conditions}) from file('{file}') group by user_id"
    theirs = np.array(str(chdb.query(levels)).split(), int)
    found = tc.funnel(file, steps, within=f"{window}s", examine=50 if seed % 2 else None)
    assert [step.reached for step in found.steps] == [(theirs > step).sum() for step in range(4)]


@pytest.mark.parametrize("pause", [0.001, 1.0])
def test_reading_only_the_steps_changes_nothing(pause):
    log = journeys(1, 3000, pause=pause, under_way=True, trails_each=2, after_reviews=0.3)
    options = {"where": "page != 'search'", "within": "9d", "by": "arm", "examine": 500}
    lean = tc.funnel(log, STEPS, **options)
    whole = tc.funnel(log, STEPS, **options, min_length=1)  # which drops nothing, but needs whole trails
    assert lean.to_dict() == whole.to_dict()
    assert lean.steps[0].examined < 0.5 and "sample of the users" in str(lean)
    assert 350 < sum(one.n for one in lean.steps[0].next) / (1 - lean.steps[1].rate) < 650


def test_a_robot_s_long_trail_is_followed_to_its_last_attempt():
    pages = ["a", "b"] * 20_000 + ["c"]
    log = pd.DataFrame({"user_id": 1, "page": pages, "ts": START + pd.to_timedelta(range(len(pages)), "s")})
    assert [step.median_seconds for step in tc.funnel(log, ["a", "b", "c"], within="1m").steps] == [0, 1, 60]


def test_planted_differences_are_found():
    log = journeys(2, 6000, after_reviews=0.3, in_b=0.1, trails_each=2)
    found = tc.funnel(log, STEPS, by="arm")
    assert (found.different, found.baseline, found.unit) == (True, "A", "user")
    last = found.groups[1].steps[-1]
    truth = chance_of_finishing(after_reviews=0.3, in_b=0.1) - chance_of_finishing(after_reviews=0.3)
    assert 0 < last.difference_low < truth < last.difference_high
    assert tc.funnel(log, STEPS, by="arm", baseline="B").groups[0].steps[-1].difference == -last.difference

    assert found.steps[0].histories == ()
    clearest = found.steps[1].histories[0]
    assert (clearest.history, clearest.earlier) == (["reviews"], True)
    trails = [list(pages) for _, pages in log.groupby("session_id")["page"] if "cart" in list(pages)]
    outcomes = ["purchase" in trail for trail in trails if "reviews" in trail[: trail.index("cart")]]
    assert (clearest.trails, clearest.rate) == (len(outcomes), pytest.approx(np.mean(outcomes)))


def test_a_history_that_only_shows_at_two_states_is_found():
    rng = random.Random(0)
    pairs = [rng.choices("xy", k=2) for _ in range(1500)]
    trails = [[*pair, "cart", *["pay"] * (rng.random() < (0.6 if pair[0] == pair[1] else 0.4))] for pair in pairs]
    found = tc.funnel(trails, ["cart", "pay"]).steps[0].histories
    assert {("".join(one.history[:2]), one.difference > 0) for one in found if not one.earlier} == {
        ("xx", True),
        ("yy", True),
        ("xy", False),
        ("yx", False),
    }


def test_one_busy_user_is_not_a_difference():
    rows = [(user, 0, "AB"[user % 2], page) for user in range(2000) for page in ["a", "b"][: 1 + (user % 10 < 2)]]
    rows += [(1, session, "B", page) for session in range(1, 300) for page in "ab"]
    frame = pd.DataFrame(rows, columns=["user_id", "session_id", "arm", "page"]).assign(ts=START)
    assert tc.funnel(frame, ["a", "b"], by="arm").different is False
    assert tc.funnel(frame, ["a", "b"], by="arm", user="user_id || '/' || session_id").different is True


@pytest.mark.parametrize(("mean_tries", "rate", "paired"), [(1, 0.02, False), (4, 0.3, False), (3, 0.3, True)])
def test_intervals_cover_and_tests_keep_their_level(mean_tries, rate, paired):
    rng, logs, users = np.random.default_rng(0), 1500, 400
    index, copies = np.repeat(np.arange(logs), users), np.ones(logs * users)
    chances = rng.beta(2 * rate, 2 * (1 - rate), (2, logs * users))
    tries = rng.geometric(1 / mean_tries, (2, logs * users))
    sides = np.stack([tries, rng.binomial(tries, chances[0] if paired else chances)], axis=-1).astype(float)
    own, baseline = (Rates.of(index, logs, copies, side) for side in sides)
    contrast = Contrast.of(own, baseline, products(index, logs, copies * paired, *sides))
    assert 0.93 <= np.mean((own.interval[0] <= rate) & (rate <= own.interval[1])) <= 0.97
    assert 0.93 <= np.mean((contrast.low <= 0) & (contrast.high >= 0)) <= 0.97
    assert np.mean(p_values(contrast.z) <= 0.05) <= 0.05


def test_steps_may_be_several_states_and_odd_names_stay_text():
    trails = [["a|b", "it's"], ["a", "it's"], ["b", "c"], ["c"]]
    assert [step.reached for step in tc.funnel(trails, ["a|b", "it's"]).steps] == [1, 1]
    assert [step.states for step in tc.funnel(trails, ["a, b", "it's|c"]).steps] == [["a", "b"], ["c", "it's"]]


def test_a_funnel_may_begin_at_the_start():
    trails, frame = random_log(0)
    begun = [(group, weight, [("^", visits[0][1]), *visits]) for group, weight, visits in trails]
    check(tc.funnel(frame, ["(start)", "a", "b"], within="20s").steps, begun, ["^", "a", "b"], 20)
    assert tc.funnel(frame, ["e"]).steps == tc.funnel(frame, [None, "e"]).steps


def test_the_universal_analytics_sample(data):
    reading = {"path": "hits", "user": "fullVisitorId", "state": "page.pagePath", "time": "time"}
    found = tc.funnel(
        data / "ga_sessions_sample.parquet", ["/ordercompleted.html"], by="device.deviceCategory", **reading
    )
    reached = {group.group: [step.reached for step in group.steps] for group in found.groups}
    assert (reached["desktop"], reached["mobile"], found.different) == ([1742, 49], [725, 2], True)


def test_the_command(cli, fixtures, tmp_path):
    log, steps = fixtures / "shop.csv", ["--step", "cart", "--step", "purchase"]
    for _ in range(2):  # its own table may be replaced
        cli.text("funnel", log, *steps, "--by", "device", "-o", tmp_path / "groups.csv")
    totals = pd.read_csv(tmp_path / "groups.csv").groupby("state")["reached"].sum().tolist()
    assert totals == [step["reached"] for step in cli.json("funnel", log, *steps)["steps"]]
    assert "Give each with --step" in cli.error("funnel", log)
    assert "only be the first" in cli.error("funnel", log, "--step", "cart", "--step", "(start)")
    for lean in ([], ["--examine", 10]):
        assert "Did you mean 'cart'" in cli.error("funnel", log, "--step", "home", "--step", "kart", *lean)
    assert "'desktop', 'phone'" in cli.error("funnel", log, *steps, "--by", "device", "--baseline", "tv")
    assert "shorter --horizon" in cli.error("funnel", log, *steps, "--horizon", "90d")
    untimed = [fixtures / "news.txt", "--format", "trails", "--step", "world", "--step", "sport"]
    assert "--within cannot apply" in cli.error("funnel", *untimed, "--within", "1h")
    assert "--horizon cannot apply" in cli.error("funnel", *untimed, "--horizon", "1h")


def test_weights_that_were_scaled_up_add_no_evidence():
    rng = random.Random(0)
    rows = [(arm, " > ".join(rng.choices("abcd", k=rng.randint(2, 6)))) for arm in "xy" * 1000]
    table = pd.DataFrame(rows, columns=["arm", "path"]).value_counts().reset_index()
    plain, scaled = (
        tc.funnel(table.assign(n=table["count"] * factor), ["a", "b", "c"], path="path", weight="n", by="arm")
        for factor in (1, 10)
    )
    assert (plain.inflation, scaled.inflation, scaled.tested_histories) == (1, 10, plain.tested_histories)
    assert [len(step.histories) for step in scaled.steps] == [len(step.histories) for step in plain.steps]
    ours, theirs = (found.groups[1].steps[-1] for found in (scaled, plain))
    assert ours.reached == 10 * theirs.reached
    assert (ours.rate_low, ours.p_value) == pytest.approx((theirs.rate_low, theirs.p_value))
    assert "about 10 times" in str(scaled) and "scaled up" not in str(plain)


def test_among_many_groups_the_baseline_is_a_real_one_and_a_difference_is_shown():
    """The last group that is not pooled differs, and only at the middle step."""
    sizes = [(f"g{n:02}", 60 if n < 48 else 59 if n == 48 else 30) for n in range(60)]
    rows = [
        (f"{arm}-{user}", arm, page)
        for arm, size in sizes
        for user in range(size)
        for page in "abc"[: 3 if user % 10 == 0 else 1 + (arm == "g48")]
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "arm", "page"]).assign(ts=START)
    found = tc.funnel(frame, ["a", "b", "c"], by="arm")
    assert (found.baseline, found.pooled_groups) == ("g00", 11)
    assert "59 of 59" in str(found)


def test_a_rate_that_the_horizon_cuts_says_so():
    log = journeys(0, 1000, pause=1.5)
    assert "get through within 3d (95%" in str(tc.funnel(log, STEPS, horizon="3d")).replace("\n", " ")
    assert "No history comes before the start" in str(tc.funnel(log, ["purchase"]))
