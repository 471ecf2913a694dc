"""Each chart draws its result's own numbers, and its title says what they do."""

import json
import pickle
import random
import re
from collections import Counter
from itertools import pairwise

import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.base.text import percent

STEPS = ["home", "product", "cart", "purchase"]


@pytest.fixture(scope="module")
def shop(fixtures):
    return tc.trails(fixtures / "shop.csv", tag="device")


@pytest.fixture(scope="module")
def counts(shop):
    return tc.count(shop, max_order=3)


@pytest.fixture(scope="module")
def kinds():
    """Two kinds of user. After a, the bold mostly go to b and the shy to c."""
    draw, rows = random.Random(1), []
    for user in range(400):
        kind = ("bold", "shy")[user % 2]
        for step in range(0, 12, 2):
            following = "b" if draw.random() < (0.8 if kind == "bold" else 0.1) else "c"
            rows += [(f"id-{user}", step, "a", kind, user % 8), (f"id-{user}", step + 1, following, kind, user % 8)]
    return pd.DataFrame(rows, columns=["user_id", "timestamp", "page", "kind", "eighth"])


def drawn(result, name=None):
    """Each series of the figure that users get: the bars' lengths, or a line's heights."""
    traces = [trace for trace in result.plot(name).data if trace.name]
    return {trace.name: list(trace.x if trace.type == "bar" else trace.y) for trace in traces}


def rows(result, name):
    """The labels of a bar chart, from the top."""
    return [label["text"].replace("<br>", " ") for label in result.charts[name].spec["layout"]["annotations"]]


def whiskers(result, name, series=0):
    bars = result.plot(name).data[series]
    spans = zip(bars.x, bars.error_x.arrayminus, bars.error_x.array, strict=True)
    return [end for x, below, above in spans if below is not None for end in (x - below, x + above)]


def assert_sound(result):
    """Every chart is valid for Plotly, is JSON, prints, and is the same after pickling."""
    again = pickle.loads(pickle.dumps(result)).charts
    for name, chart in result.charts.items():
        assert result.plot(name).data
        assert json.dumps(chart._titled(), allow_nan=False) == json.dumps(again[name]._titled())
        assert not re.search(r"\b(nan|None|inf)\b", f"{chart.title} {chart.caption}")
        assert len(chart.to_pandas()) and repr(chart)


def test_sweep(counts):
    found = tc.sweep(counts)
    assert list(found.charts) == ["gain", "causes", "accuracy", "support"]
    orders = found.orders[1:]
    assert list(drawn(found).values()) == [[o.held_out_gain for o in orders], [o.gain for o in orders]]
    assert next(iter(drawn(found, "accuracy").values())) == [o.held_out_accuracy for o in orders]
    assert drawn(found, "support") == {"Seen": [o.transitions for o in orders], "Possible": [100, 1000, 10000]}
    assert drawn(found, "causes") == {"Share of the gain": [cause.share for cause in found.verdict.causes]}
    assert found.charts["causes"].numbers().columns["Cause"] == rows(found, "causes")
    assert "up to 2 steps" in found.charts["gain"].title
    assert re.findall(r"[\d.]+%", found.charts["accuracy"].title) == [f"{o.held_out_accuracy:.1%}" for o in orders[:2]]
    assert set(drawn(found)) <= set(found.charts["gain"].numbers().columns)
    assert_sound(found)


def test_a_sweep_in_sample_claims_no_memory(counts):
    found = tc.sweep(counts, holdout=False)
    assert list(drawn(found).values()) == [[row.gain for row in found.orders[1:]]]
    assert found.charts["gain"].title.startswith("In sample") and "no evidence" in found.charts["gain"].caption
    assert found.charts["accuracy"].title.startswith("In sample")


def test_given_columns(kinds):
    found = tc.sweep(kinds, max_order=2, given="kind")
    [given] = found.given
    assert drawn(found) == {"Gain": [given.gain]}
    assert whiskers(found, "given") == pytest.approx(given.gain_interval)
    assert percent(given.gain) in found.charts["given"].title
    first, second = drawn(found, "given_states").values()
    assert (first[0], second[0]) == (given.states[0].rate, given.states[0].other_rate)
    assert_sound(found)


@pytest.mark.parametrize(
    "anchor",
    [
        {"start": "product"},
        {"end": "cart"},
        {"start": "cart", "end": "purchase"},
        {"exits": True},
        {"start": "(start)"},
    ],
)
def test_paths(shop, anchor):
    found = tc.paths(shop, top=5, **anchor)
    assert drawn(found) == {"Share": [path.n / found.total for path in found.paths]}
    for label, path in zip(rows(found, "paths"), found.paths, strict=True):
        assert [word for word in label.split() if word in shop.labels] == list(filter(None, path.path))
    assert f"{percent(found.paths[0].share)} of" in found.charts["paths"].title
    assert f"other {percent(found.remainder / found.total)}" in found.charts["paths"].caption
    assert_sound(found)


@pytest.mark.parametrize("anchor", ["start", "end"])
def test_a_branch_is_as_thick_as_its_paths(shop, anchor):
    found, through = tc.paths(shop, length=4, **{anchor: "product"}), Counter()
    for path in found.paths:
        states = tuple(path.path if anchor == "start" else path.path[::-1])
        through.update({states[:size]: path.n for size in range(1, len(states) + 1)})
    nodes = found.plot("flow").data[0]
    scale = max(through.values()) / max(nodes.y)
    assert sorted((int(x) + 1, round(y * scale)) for x, y in zip(nodes.x, nodes.y, strict=True)) == sorted(
        (len(states), n) for states, n in through.items()
    )


def test_paths_of_each_length_and_group(shop):
    found = tc.paths(shop, by="device", top=30)
    assert list(found.charts) == ["groups", "paths", "groups_2", "paths_2", "groups_1", "paths_1"]
    assert drawn(found) == {
        f"{one.group} ({one.total:,})": [path.share for path in one.paths[:20]]
        for one in found.groups
        if one.length == 3
    }
    assert drawn(found, "paths_1")["Share"] == [path.share for path in found.lengths[0].paths]
    assert "20 of 30" in found.charts["paths"].caption
    assert_sound(found)


def test_funnel(shop):
    found = tc.funnel(shop, STEPS)
    steps = found.steps
    assert drawn(found) == {"Reach it": [step.reached / steps[0].reached for step in steps]}
    assert whiskers(found, "steps") == pytest.approx([end for s in steps[1:] for end in (s.rate_low, s.rate_high)])
    assert f"{steps[1].reached - steps[2].reached}, stop at “product”" in found.charts["steps"].title
    assert [row[0] for row in found.charts["steps"].numbers().cells()] == ["Step", *STEPS]
    assert list(drawn(found, "next").values()) == [[one.share for step in steps for one in step.next[:3]]]
    pairs = zip(*drawn(found, "histories").values(), strict=True)
    assert sorted(pairs) == sorted((one.rate, one.baseline) for step in steps for one in step.histories)
    assert_sound(found)


def test_a_funnels_groups(shop, kinds):
    few = tc.funnel(shop, STEPS, by="device")
    assert drawn(few) == {group.group: [step.rate for step in group.steps[1:]] for group in few.groups}
    ends = [end for step in few.groups[1].steps[1:] for end in (step.rate_low, step.rate_high)]
    assert whiskers(few, "groups", 1) == pytest.approx(ends)
    assert few.charts["groups"].title.startswith("No group")

    many = tc.funnel(kinds, ["a", "b"], by="eighth")
    rates = {group.group: group.steps[1].rate for group in many.groups}
    assert dict(zip((row[0] for row in rows(many, "groups")), drawn(many)["Reach it"], strict=True)) == rates
    share, name = re.match(r"(\S+) of “(\d)” get to “b”, against 100% of “0”", many.charts["groups"].title).groups()
    assert int(name) % 2 and share == percent(rates[name])


def test_attribution(shop):
    found = tc.attribute(shop, "purchase")
    states = {row["state"]: row for row in found.states.records()}

    def column(chart, name, scale=1):
        return [states[state][name] / scale for state in rows(found, chart)]

    assert drawn(found) == {"Lift": column("lift", "lift")}
    assert whiskers(found, "lift")[::2] == pytest.approx(column("lift", "lift_low"))
    assert list(drawn(found, "removal").values()) == [column("removal", name) for name in ("seen_in", "removal_effect")]
    assert drawn(found, "credit")["First touch"] == column("credit", "first_touch", found.conversions)
    assert list(drawn(found, "chance").values()) == [column("chance", "chance")]
    assert found.charts["lift"].title == f"“search” gains an estimated {states['search']['lift']:.0f} conversions"
    assert min(drawn(found)["Lift"]) > found.plot().layout.xaxis.range[0] < 0
    assert_sound(found)


def test_comparison(shop, kinds):
    found = tc.compare(kinds, by="kind")
    changes = found.transitions[:10]
    assert drawn(found) == {"shy": [one.share for one in changes], "bold": [one.baseline for one in changes]}
    ends = [end for one in changes for end in (one.difference_low, one.difference_high)]
    assert whiskers(found, "differences") == pytest.approx(ends)
    assert re.findall(r"[\d.]+%", found.charts["transitions"].title) == [
        percent(share) for share in (changes[0].share, changes[0].baseline)
    ]
    assert_sound(found)
    assert_sound(tc.compare(kinds, by="eighth"))

    same = tc.compare(shop)
    assert [chart.title for chart in same.charts.values()] == [
        f"No difference was found in the {same.tested} transitions tested"
    ]


def test_segments(kinds):
    found = tc.segment(kinds, max_segments=3, max_order=2)
    assert drawn(found) == {"Share": [one.share for one in found.segments]} and len(found.segments) == 2
    assert drawn(found, "contrasts")["In the segment"] == [c.rate for one in found.segments for c in one.contrasts]
    curves = drawn(found, "candidates")
    assert curves["From the current step"] == [one.first_order_bits for one in found.candidates]
    assert curves["Chosen"] == [found.candidates[1].first_order_bits]
    assert_sound(found)


def test_mined_trails_are_marked_as_the_models(shop, counts):
    model = tc.fit(counts)
    found = tc.mine(model, top=25, log=shop)
    assert drawn(found) == {"The model's probability": [one.probability for one in found.trails[:20]]}
    assert drawn(found, "n_grams") == {"Times in the log": [one.count for one in found.summarisation.n_grams[:20]]}
    assert found.charts["trails"].title.startswith("The model gives") and "20 of 25" in found.charts["trails"].caption
    assert_sound(found)
    assert_sound(tc.trail_probability(model, ["purchase", "checkout", "checkout"]))


def test_states(counts):
    found = tc.fit(counts).states()
    table = found.to_pandas().set_index("state")
    expected = {
        "visits": table.visits / table.visits.sum(),
        "memory": table.memory_gain * table.visits,
        "exits": table.exit_rate,
        "pagerank": table.pagerank_with_memory,
    }
    for name, values in expected.items():
        assert next(iter(drawn(found, name).values())) == pytest.approx(values[rows(found, name)].tolist())
        assert f"“{values.idxmax()}”" in found.charts[name].title
    assert_sound(found)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"method": "budget", "budget": 12}, "budget loss contexts"),
        ({"method": "tree"}, "thresholds loss contexts"),
        ({"method": "tree", "max_contexts": 15}, "loss contexts"),
        ({"method": "clone", "gamma": 0.2}, "loss clones contexts"),
        ({"method": "compress", "order": 2, "distributions": 3, "time_limit": 0.5}, "loss classes contexts"),
        ({"method": "compress", "order": 2, "distributions": 4, "residual": True}, "loss contexts"),
    ],
)
def test_models_draw_the_same_once_saved(counts, tmp_path, options, names):
    model = tc.fit(counts, **options)
    details = model.to_dict()
    assert list(model.charts) == names.split()
    assert list(drawn(model, "loss").values()) == [[details["order_1_held_out_bits"], details["held_out_bits"]]]
    assert sum(drawn(model, "contexts")["Contexts"]) == model.contexts
    assert ("no curve" in model.charts["loss"].caption) == names.startswith("loss")
    if "thresholds" in names:
        assert drawn(model)["Trees tried"] == [trial["held_out_bits"] for trial in details["thresholds"]]
        assert list(model.plot().data[1].x) == [model.contexts]
    if "budget" in names:
        first = details["fixed_orders"][1]["held_out_bits"]
        assert drawn(model)["An order for each state"] == [1 - p["held_out_bits"] / first for p in details["curve"]]
        assert list(model.plot().data[2].x) == [details["fractional_order"]]
    if "clones" in names:
        assert sum(drawn(model, "clones")["Clones"]) == len(details["clones"])
    if "classes" in names:
        assert sum(drawn(model, "classes")["Share of steps"]) == pytest.approx(1)
    model.save(file := tmp_path / "model.duckdb")
    assert [chart.spec for chart in tc.load(file).charts.values()] == [chart.spec for chart in model.charts.values()]
    assert_sound(model)


@pytest.mark.parametrize(
    "log",
    [[["a", "b"]], [["a"], ["b"]], [["a", "b"]] * 50, [["a"] * 30 + ["b"], ["b", "a"], ["a", "a", "b"]] * 9],
    ids=["one trail", "single events", "certain", "repeats"],
)
def test_tiny_logs_draw_or_say_why_not(log, tmp_path):
    read = tc.trails(log)
    models = [tc.fit(read), tc.fit(read, method="budget", budget=1), tc.fit(read, method="tree")]
    models += [tc.fit(read, method="fixed", order=0), tc.fit(read, method="fixed", order=2, smoothing="none")]
    results = [*models, models[0].states(), tc.mine(models[0]), tc.funnel(read, ["b", "a"])]
    results += [tc.attribute(read, "b")] if log[0][1:] else []
    results += [tc.sweep(read, max_order=order) for order in (0, 1, 3)]
    results += [tc.paths(read), tc.paths(read, start="b", end="a"), tc.paths(read, start="a", length=40)]
    empty = [result for result in results if not result.charts]
    for result in results:
        assert_sound(result)
    for result in empty:
        with pytest.raises(tc.TrailchainError, match="nothing to draw"):
            result.plot()
    empty[-1].save_plot(page := tmp_path / "empty.html")
    assert "nothing to draw" in page.read_text()


def test_long_names_lose_what_they_share_and_are_whole_on_hover():
    pages = [f"https://shop.example.org/catalogue/outdoor/clothing/{name}/details.html" for name in "abcdef"]
    found = tc.paths([list(pair) for pair in pairwise(pages)] * 2, length=1)
    labels = rows(found, "paths")
    assert len(set(labels)) == 6 and not any("example" in label for label in labels)
    assert [text.split("<br>")[0] for text in found.plot().data[0].hovertext] == [one.path[0] for one in found.paths]


def test_an_unknown_chart_is_told_of_the_others(counts):
    with pytest.raises(tc.TrailchainError, match=r"no chart 'flow'\. This result has 'gain', 'accuracy', 'support'"):
        tc.sweep(counts, holdout=False).plot("flow")


def test_no_picture_names_a_user(kinds, tmp_path):
    by = "case when user_id in ('id-0', 'id-1') then user_id else kind end"
    results = [tc.segment(kinds, segments=2, max_order=2), tc.compare(kinds, by=by)]
    results += [
        call for name in (by, "user_id") for call in (tc.paths(kinds, by=name), tc.funnel(kinds, ["a", "b"], by=name))
    ]
    for result in results:
        result.save_plot(page := tmp_path / "picture.html")
        assert not re.search(r"\bid-\d", page.read_text().partition('id="whole-names"')[0])
    assert [name.split()[0] for name in drawn(results[2])] == ["bold", "shy"]
    assert list(drawn(results[3])) == ["bold", "shy"]
