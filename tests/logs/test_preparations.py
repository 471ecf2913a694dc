"""The first paper's ways of preparing a log, and its filters."""

import itertools
import json
import random

import oracle
import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.trails import trails_of


@pytest.mark.parametrize("seed", range(4))
def test_referrers_outside_states_and_pauses_against_a_plain_walk(read, seed):
    rng = random.Random(seed)
    rows, wanted = [], []
    for user in range(20):
        time, previous = 1_700_000_000, None
        for _ in range(rng.randint(1, 15)):
            pause, state = rng.choice([0, 1, 60, 60, 61]), rng.choice(["a", "b", "c", "out"])
            referrer = rng.choice([previous] * 4 + [None, "out", "a", "z"])
            rows.append((user, time := time + pause, state, referrer))
            if state != "out" and (previous in (None, "out") or referrer != previous or pause > 60):
                wanted.append([] if referrer in (None, "out") else [referrer])
            if state != "out":
                wanted[-1].append(state)
            previous = state
    log = read(pd.DataFrame(rows, columns=["user", "time", "page", "came"]), referrer="came", outside="out", gap="1m")
    assert (log.lists, log.dropped) == (sorted(wanted), {"outside": sum(row[2] == "out" for row in rows)})


def test_referring_urls_are_spelt_like_the_states(read, write):
    rows = "u,/a,https://search.example/\nu,/b,https://www.shop.example/a?x=1\nu,/c,https://other.example/\nv,/a,http://shop.example\n"
    assert read(write("user,page,came\n" + rows), referrer="came").trails == ["/ /a", "/a /b", "/c"]


def test_outside_breaks_whole_trails_too(read):
    log = read([["x", "a", "x", "x", "b", "c"], ["x"], ["d"]], outside="x")
    assert (log.trails, log.dropped) == (["a", "b c", "d"], {"outside": 1})


@pytest.mark.parametrize(
    "text",
    [
        "state,group\n/a/1,A\n/a/2,A\n/b,B\n/c,\n",
        "\ufeffTopics\r\n\r\nURL ; Topic;\r\n/a/1;A;\r\n/a/2; A;\r\n/b;B;\r\n",
        "topic,url\nA,/a/1\nA,/a/2\nB,/b\n",
        "/a/1,A\n/a/2,A\n/b,B\n",
        'pattern,group\n"^/a/\\d{1,2}$",A\n^/[ab],B\n',
        "glob,group\n/a/*,A\n*b,B\n/.,C\n",
        "prefix,group\n/a/,A\n/b,B\n/a,C\n",
    ],
)
def test_maps_by_table_and_by_ordered_rules(read, write, text):
    log = read([["/a/1", "/a/2", "/b", "/c"]], map=write(text, "map.csv"))
    assert (log.trails, log.account.unmapped_share) == (["A A B (other)"], 0.25)
    assert "25.00% of events unmapped" in log.account.sentences()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("state,group\na,A\na,B\n", "line 3: 'a' is in both"),
        ("pattern,group\n*.html,A\n", "line 2: '*.html' is not a regular expression"),
        ("pattern,group\na{1,2},A\n", "line 2: expected a pattern and its group"),
        ("state,group\n", "maps nothing"),
    ],
)
def test_faulty_maps(refusal, write, text, fault):
    assert fault in refusal([["a"]], map=write(text, "map.csv"))


def test_a_group_can_be_outside(read, write):
    rules = write("prefix,group\nshop/,shop\n", "map.csv")
    log = write("user,page,came\nu,shop/a,far\nu,shop/b,shop/a\nu,away,shop/b\nu,shop/c,away\n")
    assert read(log, map=rules, referrer="came", outside="(other)").trails == ["shop", "shop shop"]
    assert read([["shop/a", "away", "shop/b"]], map=rules, outside="(other)").trails == ["shop", "shop"]


def test_top_states_are_counted_by_weight_after_the_map(read, write):
    assert read([list("ab"), list("ab"), list("ab"), list("cc")], top_states=1).trails[0] == "(other) (other)"
    table = write("state,group\na,A\nb,A\nc,C\n", "map.csv")
    assert read([list("aabbccczzzzz")], map=table, top_states=1, drop_self_loops=True).trails == ["A (other)"]
    assert read([["(other)", "(other)", "b"]], top_states=1).trails == ["(other) (other) ((other))"]


def test_self_loops_go_before_short_trails(read, write):
    log = read(write("user,page\nu,z\nu,z\nu,z\nv,a\nv,a\nv,b\nv,a\n"), drop_self_loops=True, min_length=2)
    assert (log.trails, log.dropped) == (["a b a"], {"self-loop": 3, "short trail": 1})


def test_tags_and_values_follow_their_trails_through_the_filters(read, write):
    rows = "u,2,buy,a,tablet,5\nu,1,a,z,phone,\nu,3,buy,buy,tablet,9\nu,4,b,buy,,1\n"
    rows += "v,1,a,,desktop,\nw,1,b,,,\nw,2,a,b,x,2\n"
    options = {"referrer": "came", "drop_self_loops": True, "min_length": 2, "top_states": 3}
    log = read(write("user,time,page,came,device,paid\n" + rows), tag="device", value="paid", **options)
    assert log.column("tag") == {"(other) a buy b": "phone", "b a": None}
    assert log.column("each_event_value") == {"(other) a buy b": [None, None, 5, 1], "b a": [None, 2]}


def test_a_new_log_is_prepared_as_the_earlier_one_was(read, write):
    rules = write("prefix,group\na,A\nb,B\nc,C\n", "map.csv")
    options = {"map": rules, "top_states": 1, "gap": "1m", "outside": "x", "drop_self_loops": True}
    first = read(write("user,time,page\nu,1700000000,a1\nu,1700000001,a2\nu,1700000002,b\n"), **options).read
    assert first.plan.groupings[-1].keep == ("A",)
    saved = Plan.from_json(json.loads(json.dumps(first.plan.to_json())))
    assert (saved.to_json(), saved.differences(first.plan)) == (first.plan.to_json(), {})
    rules.unlink()
    later = write("user,time,page\nu,1700000000,b\nu,1700000001,c\nu,1700000002,a3\nu,1700009999,b\n")
    assert oracle.trails_of(trails_of(later, ReadOptions(), saved)) == [["(other)"], ["(other)", "A"]]
    assert oracle.trails_of(trails_of([["a", "A", "x", "b"]], ReadOptions(), saved)) == [["(other)"], ["A"]]


def test_grid_cells_are_numbered_row_by_row(read, refusal, write):
    log = write("viewer,x,y\nu,0,0\nu,199.9,299.9\nu,200,0\nu,800,0\nu,-0.1,5\nu,,\nu,NaN,NaN\nu,799,599\nu,0,300\n")
    cells = read(log, grid="2x4", screen="800x600")
    assert (cells.trails, cells.dropped) == (["1 2 8 5"], {"off screen": 2, "no position": 2, "same area": 1})
    assert "--screen" in refusal(log, grid="2x4")
    assert "like 2x4" in refusal(log, grid="0x4", screen="800x600")


@pytest.mark.parametrize("seed", range(3))
def test_short_stays_against_a_plain_walk(read, seed):
    rng = random.Random(seed)
    stays = [(x, rng.randint(1, 8)) for x, _ in itertools.groupby(rng.choices([-1, 0, 1, 2], k=60))]
    xs = [x for x, samples in stays for _ in range(samples)]
    stays[-1] = stays[-1][0], stays[-1][1] - 1  # the last sample has no length
    wanted = [str(x + 1) for x, _ in itertools.groupby(x for x, samples in stays if x >= 0 and samples * 20 >= 100)]
    frame = pd.DataFrame({"user": 1, "time": range(0, 20 * len(xs), 20), "x": xs, "y": 0}).sample(
        frac=1, random_state=1
    )
    assert read(frame, grid="1x3", screen="3x1", min_dwell="100ms", time_format="ms").lists == [wanted]


def test_fixations_bring_their_own_dwell(read, write):
    log = write("viewer,x,y,ms\nu,0,0,60\nu,0,0,60\nu,1,0,99\nu,2,0,100\n")
    assert read(log, grid="1x3", screen="3x1", min_dwell="100ms", dwell="ms").trails == ["1 3"]


def test_hovers_are_visits_to_areas_with_a_file_for_each_trial(read, write, tmp_path):
    areas = write("prefix,group\nad,ad\nresult,result\n", "_areas.csv")
    write("time,element\n0,ad/title\n60,ad/link\n120,result/1\n130,logo\n5000,result/2\n5200,result/2\n", "1.csv")
    write("time,element\n0,result/1\n500,ad/title\n", "2.csv")
    options = {"user": "filename", "state": "element", "map": areas, "min_dwell": "100ms", "time_format": "ms"}
    assert read(tmp_path, **options).trails == ["ad (other) result", "result"]
    assert read(tmp_path, gap="1s", **options).trails == ["ad", "result", "result"]


def test_a_history_is_cut_and_collapsed_as_the_log_was(write):
    rules = write("prefix,group\na,A\nb,B\n", "map.csv")
    model = tc.fit([["a1", "b1", "far", "b2", "a2"]], map=rules, outside="(other)", method="fixed", order=2)
    assert model.predict(["a1", "far", "b1"]).to_dict() == model.predict(["b1"]).to_dict()
    cells = tc.fit(write("user,x,y\nu,0,0\nu,1,0\nu,0,0\n"), grid="1x2", screen="2x1", method="fixed", order=2)
    assert cells.predict([1, 2, 2]).to_dict() == cells.predict([1, 2]).to_dict()
