"""Under random preparations, everything that takes a caller's history is held to one plain-Python answer."""

import math
import random
import re
from collections import Counter
from fnmatch import fnmatchcase
from itertools import groupby

import duckdb
import oracle
import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.report.explorer import Explorer

ORDER = 2
LABELS = ["/home", "/p/1", "/p/2", "/p_3", "/cart", "/ad%", "/a!b", "/help", "item", "home", "misc", "buy"]
MATCHES = {
    "state": str.__eq__,
    "prefix": str.startswith,
    "glob": fnmatchcase,
    "pattern": lambda label, pattern: re.search(pattern, label),
}
# Each map gives some group a name that the map itself would send elsewhere.
MAPS = {
    "state": [
        ("/home", "home"),
        ("/p/1", "item"),
        ("/p/2", "item"),
        ("item", "cart"),
        ("home", "item"),
        ("/ad%", "ad"),
    ],
    "prefix": [("/p/", "item"), ("/p_", "cart"), ("/ad%", "ad"), ("/h", "home"), ("i", "misc"), ("/", "rest")],
    "glob": [("/home", "home"), ("/p/*", "item"), ("/a!*", "ad"), ("*art", "cart"), ("*", "misc")],
    "pattern": [(r"\d$", "item"), ("^/(home|help)$", "home"), ("ad", "ad"), (".", "misc")],
}


class Preparation:
    def __init__(self, rng, seed, folder):
        self.kind = [*MAPS, None][seed % 5]
        self.rules = [("buy", "buy"), *MAPS[self.kind]] if self.kind else []
        self.options = {
            "outside": rng.choice([[], [], ["/help"], ["ad", "/cart"]]),
            "top_states": rng.choice([None, 3, 4]),
            "drop_self_loops": rng.random() < 0.5,
            "min_length": rng.choice([None, 2]),
        }
        if self.kind:
            self.options["map"] = folder / "map.csv"
            pd.DataFrame(self.rules, columns=[self.kind, "group"]).to_csv(self.options["map"], index=False)
        self.log = [rng.choices(LABELS, [3, 3, 2, 1, 2, 1, 1, 1, 1, 1, 1, 5], k=rng.randint(1, 7)) for _ in range(300)]
        pieces = [(user, piece) for user, trail in enumerate(self.log) for piece in self.pieces(trail) if piece]
        visits = Counter(self.area(label) for _, piece in pieces for label in piece)
        del visits["(other)"]
        self.kept = sorted(visits, key=lambda state: (-visits[state], state))[: self.options["top_states"]]
        prepared = [(user, self.states(piece)) for user, piece in pieces]
        self.by_user = [(user, trail) for user, trail in prepared if len(trail) >= (self.options["min_length"] or 0)]
        self.trails = [trail for _, trail in self.by_user]

    def area(self, label):
        matches = (group for pattern, group in self.rules if MATCHES[self.kind](label, pattern))
        return next(matches, label if not self.kind or label in dict(self.rules).values() else "(other)")

    def pieces(self, trail):
        pieces = [[]]
        for label in trail:
            if {label, self.area(label)} & set(self.options["outside"]):
                pieces.append([])
            else:
                pieces[-1].append(label)
        return pieces

    def states(self, piece):
        states = [area if area in self.kept else "(other)" for area in map(self.area, piece)]
        return [state for state, _ in groupby(states)] if self.options["drop_self_loops"] else states

    def histories(self):
        """Beginnings of the log's trails: as labels, as states, and whether no label is also a group's name."""
        groups = set(dict(self.rules).values()) - {"buy"}
        for trail in self.log[:60]:
            states = self.states(self.pieces(trail)[-1])
            if any(known[: len(states)] == states for known in self.trails):
                yield trail, states, groups.isdisjoint(trail)


def following(trails, states, from_start=True):
    history = ([None] * ORDER + states)[-ORDER:] if from_start else states
    after = oracle.by_context(trails, len(history))[tuple(history)]
    return {state: pytest.approx(n / after.total()) for state, n in after.items()}


def probability(trails, trail):
    return math.prod(following(trails, trail[:place])[state].expected for place, state in enumerate([*trail, None]))


@pytest.fixture(scope="module", params=range(15))
def case(request, tmp_path_factory):
    case = Preparation(random.Random(request.param), request.param, tmp_path_factory.mktemp("case"))
    rows = [(user, step, label) for user, trail in enumerate(case.log) for step, label in enumerate(trail)]
    case.events = pd.DataFrame(rows, columns=["visitor", "step", "url"])
    case.options |= {"time": "none", "order_by": "step"}
    file = tmp_path_factory.mktemp("model") / "model.duckdb"
    tc.fit(case.events, method="fixed", order=ORDER, smoothing="none", **case.options).save(file)
    case.model = tc.load(file)
    assert len(list(case.histories())) > 20
    return case


def test_predict(case):
    def predicted(history, **options):
        return {item.state: item.probability for item in case.model.predict(history, top=99, **options).predictions}

    for labels, states, plain in case.histories():
        wanted = following(case.trails, states)
        assert predicted(labels, raw=True) == predicted(states) == wanted
        assert not plain or predicted(labels) == wanted
    for state in case.model.labels[1:]:
        assert predicted([state], mid_trail=True) == following(case.trails, [state], from_start=False)


def test_predict_many(case):
    histories = list(case.histories())
    found = case.model.predict_many([labels for labels, _, _ in histories], top=99, raw=True)
    for row, (_, states, _) in enumerate(histories):
        assert dict(found.loc[[row], ["state", "probability"]].to_numpy()) == following(case.trails, states)


def test_mine(case):
    for labels, states, plain in case.histories():
        unbroken = plain and len(case.pieces(labels)) == 1
        for trail in [states, *([labels] if unbroken else [])] if states in case.trails else []:
            [mined] = tc.trail_probability(case.model, trail, whole=True).trails
            assert (mined.trail, mined.probability) == (states, pytest.approx(probability(case.trails, states)))
    for state in case.model.labels[1:]:
        assert {mined.trail[0] for mined in tc.mine(case.model, start=state, shortest=1).trails} == {state}


def test_after(case):
    assert "buy" in case.kept
    cut = [trail[: trail.index("buy") + 1] if "buy" in trail else trail for trail in case.trails]
    credit = tc.attribute(case.events, "buy", order=ORDER, horizon="none", **case.options)
    for labels, states, plain in case.histories():
        outlook = credit.after(states)
        assert not plain or credit.after(labels).chance == outlook.chance
        if "buy" in states:
            assert outlook.chance == 1
        elif states:
            context = outlook.context
            assert context == [None, *states][-len(context) :]
            ends = [("buy" in trail, [None, *trail[:stop]]) for trail in cut for stop in range(1, len(trail) + 1)]
            followed = [reached for reached, history in ends if history[-len(context) :] == context]
            assert outlook.observed == pytest.approx(sum(followed) / len(followed))


def test_the_explorer(case):
    levels = Explorer.of(tc.trails(case.events, **case.options), case.model).levels[1 : ORDER + 1]
    assert all(map(len, levels))
    for level in levels:
        for path, chance in zip(level.states, case.model.predictor.probabilities_of_paths(level.states), strict=True):
            *names, state = (case.model.labels[number] for number in path)
            wanted = following(case.trails, [name for name in names if name], from_start=names[0] is None)
            assert chance == wanted[state]


def test_exported_sql(case, tmp_path):
    tc.export(case.model, tmp_path, top=99)
    warehouse = duckdb.connect()
    warehouse.register("events", case.events)
    warehouse.execute((tmp_path / "load.sql").read_text())
    scores = warehouse.sql((tmp_path / "score.sql").read_text()).order("user_id, part").df()
    assert scores["user_id"].tolist() == [user for user, _ in case.by_user]
    known = {trail: -math.log2(probability(case.trails, list(trail))) for trail in set(map(tuple, case.trails[:40]))}
    assert scores["bits"][:40].tolist() == pytest.approx([known[tuple(trail)] for trail in case.trails[:40]])
    guesses = warehouse.sql((tmp_path / "predict.sql").read_text()).fetchall()
    for user, part, trail in zip(scores["user_id"][:40], scores["part"], case.trails, strict=False):
        found = {state: p for who, _, which, _, state, p in guesses if (who, which) == (user, part)}
        assert found == following(case.trails, trail)
