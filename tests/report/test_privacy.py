"""The page shows no path that only one user took."""

import random
import re
from dataclasses import replace

import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.base.results import Table
from trailchain.engine.journeys.funnels.histories import History
from trailchain.engine.report.privacy import Privacy


def log_of(visits):
    rows = [(user, number, state) for number, (user, trail) in enumerate(visits) for state in trail]
    return pd.DataFrame(rows, columns=["user", "session", "state"])


def random_visits(seed):
    rng = random.Random(seed)
    return [(f"u{rng.randrange(12)}", rng.choices("abcdef", k=rng.randint(1, 5))) for _ in range(40)]


@pytest.mark.parametrize("seed", range(3))
def test_a_history_stays_only_if_two_users_took_it(seed):
    visits, takers = random_visits(seed), {}
    for user, trail in visits:
        for length in (2, 3, 4):
            for path in zip(*([None, *trail][start:] for start in range(length)), strict=False):
                takers.setdefault(path, set()).add(user)
    kept = Privacy(tc.trails(log_of(visits))).histories(Table("", {"history": list(map(list, takers))}))
    assert kept.columns["history"] == [list(path) for path, users in takers.items() if len(users) > 1]
    assert 0 < len(kept) < len(takers)


def test_a_funnel_keeps_only_the_next_steps_and_histories_of_two_users():
    visits = [("ann", ["own", "x", "a", "hers"])] * 3 + [(user, ["both", "x", "a", "theirs"]) for user in ("bo", "cy")]
    trails = tc.trails(log_of([*visits, ("di", ["a", "b", "own"])]))
    funnel = tc.funnel(trails, ["a", "b"])
    asked = [(["own"], True), (["both"], True), (["own", "x", "a"], False), (["both", "x", "a"], False)]
    histories = tuple(History(history, earlier, 3, *[0.0] * 6) for history, earlier in asked)
    funnel = replace(funnel, steps=(replace(funnel.steps[0], histories=histories), funnel.steps[1]))
    first = Privacy(trails).funnel(funnel).steps[0]
    assert [one.state for one in funnel.steps[0].next] == ["hers", "theirs"]
    assert [one.state for one in first.next] == ["theirs"]
    assert [one.history for one in first.histories] == [["both"], ["both", "x", "a"]]


def test_one_busy_users_habit_is_nowhere_on_the_page():
    rng = random.Random(0)
    ways = [["a", "x", "b", "buy"], ["a", "x", "b"], ["c", "x", "d"], ["c", "x", "d"], ["c", "x", "b", "buy"]]
    others = [(f"u{number}", rng.choice(ways)) for number in range(600)]

    def told(users):
        habit = [(rng.choice(users), ["secret", "x", "private"]) for _ in range(300)]
        report = tc.report(log_of(others + habit), goal="buy", steps=["x", "buy"], max_order=2)
        text = re.sub("<[^>]*>|[“”]", "", report.html[report.html.index("<header>") : report.html.index("</main>")])
        charts = {name: str(chart.to_dict()) for name, chart in report.charts.items()}
        places = {name for name in ("exits", "flow", "map", "funnel_next") if "private" in charts.get(name, "")}
        return places, bool(re.search("secret › x|x › private|from secret|to private", text))

    assert told(["ann"]) == (set(), False)
    assert told([f"v{number}" for number in range(100)]) == ({"exits", "flow", "map", "funnel_next"}, True)


def test_the_way_of_the_only_user_who_converts_is_not_shown():
    visits = [(f"u{number}", ["a", "b"]) for number in range(20)] + [("ann", ["a", "secret", "buy"])] * 3
    report = tc.report(log_of(visits), goal="buy", max_order=2)
    assert "Only one user converts" in report.html
    assert not re.search(r"\bsecret\b", report.html[report.html.index("<header>") : report.html.index("</main>")])
    assert "secret" in report.attribution.states.columns["state"]


@pytest.mark.parametrize("habit", ["sequence", "doubles"])
def test_a_state_of_one_busy_user_is_named_nowhere(habit):
    rng = random.Random(0)

    def own():
        if habit == "doubles":
            return [name for name in rng.sample([*"abc", "secret"], 3) for _ in range(1 + (name == "secret"))]
        return rng.choice([["a", "secret", "b", "buy"], ["c", "secret", "secret2", "a", "c"]])

    others = [(f"u{number % 3}", rng.choices([*"abc", "buy"], k=rng.randint(1, 5))) for number in range(900)]
    report = tc.report(log_of(others + [("ann", own()) for _ in range(600)]), goal="buy", max_order=2)
    assert "secret" not in report.html
    assert "secret" in report.attribution.states.columns["state"]
    if habit == "doubles":
        assert "--drop-doubles secret" in str(report)
        assert "doubled events at a state that only one user visited" in report.html
    else:
        rows = {row["state"]: row for row in report.charts["states"].table.records()}
        private = sum(row["visits"] for row in report.attribution.states.records() if "secret" in str(row["state"]))
        assert rows["(states of only one user)"]["share_of_visits"] == pytest.approx(
            private / report.sweep.input.events
        )
