"""What the page says, against plain counts and against the commands that it draws on."""

import json
import random
import re
import shutil
from collections import Counter

import duckdb
import pytest

import trailchain as tc
from trailchain.engine.report import robustness
from trailchain.engine.report.page import command
from trailchain.engine.trails import trails as trails_module


def column(report, chart, name):
    return list(report.charts[chart].table.columns[name])


def held_out_gains(log, **options):
    return pytest.approx([row.held_out_gain for row in tc.sweep(log, **options).orders[1:]], abs=1e-4)


def test_the_command_prints_the_verdict_and_writes_the_page(cli, fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = cli.text("report", fixtures / "shop.csv")
    assert "Not Markovian: the next step depends on the last 2 states" in printed
    assert "Wrote report.html" in printed
    assert "depends on their last 2 steps</h1>" in (tmp_path / "report.html").read_text()


def test_json_holds_the_sweep_and_every_charts_numbers(shop, fixtures):
    document = json.loads(json.dumps(shop.to_dict(), allow_nan=False))
    verdict = tc.sweep(fixtures / "shop.csv").to_dict()["verdict"]
    causes = [cause | {"share": pytest.approx(cause["share"])} for cause in verdict["causes"]]  # summed in any order
    assert document["verdict"] == verdict | {"causes": causes}
    assert all(chart["table"] for chart in document["charts"].values())


def test_mistakes_are_refused_and_write_nothing(cli, fixtures, tmp_path):
    log, page = shutil.copy(fixtures / "shop.csv", tmp_path), tmp_path / "page.html"
    cli.text("count", log, "-o", tmp_path / "counts.duckdb")
    assert "at least 2" in cli.error("report", log, "-o", page, "--max-order", 1)
    assert "Did you mean 'purchase'" in cli.error("report", log, "-o", page, "--goal", "purchse")
    assert "counts" in cli.error("report", tmp_path / "counts.duckdb", "-o", page)
    with pytest.raises(tc.TrailchainError, match="whole trails"):
        tc.report(tc.count(log), page)
    with pytest.raises(tc.TrailchainError, match="is an input"):
        tc.report(log, log)
    assert not page.exists()


def test_cases_are_what_the_log_holds(shop, shop_trails):
    triples = Counter(
        steps for trail in shop_trails for steps in zip([None, *trail], trail, [*trail[1:], None], strict=False)
    )
    assert {case.more.history[-1] for case in shop.cases} == {"product", "cart"}  # the fixture's two with memory
    for case in shop.cases:
        for side in (case.more, case.less):
            assert side.steps == triples[*side.history, case.next]
            assert side.support == sum(n for steps, n in triples.items() if list(steps[:2]) == side.history)
    assert column(shop, "states", "state")[:2] == ["product", "cart"]


def test_pruning_counts_the_transitions_that_it_keeps(shop):
    kept, gains = column(shop, "pruning", "transitions"), column(shop, "pruning", "held_out_gain")
    assert shop.sweep.orders[2].transitions >= kept[0] > kept[-1]
    assert gains[0] == pytest.approx(shop.sweep.orders[2].held_out_gain, abs=0.015)
    assert gains[-1] < gains[0]


def test_pruning_draws_a_loss_as_a_loss(shop):
    gains = column(shop, "pruning", "held_out_gain")
    spec = shop.charts["pruning"].spec
    assert spec["data"][0]["y"] == pytest.approx([gain / gains[0] for gain in gains])
    assert spec["layout"]["yaxis"]["range"][0] < gains[-1] / gains[0] < 0


def test_exits_count_the_last_states_of_the_trails_that_do_not_convert(shop, shop_trails):
    ends = Counter(trail[-1] for trail in shop_trails if "purchase" not in trail)
    visits = Counter(state for trail in shop_trails for state in trail)
    assert shop.charts["exits"].table.records() == [
        {"state": state, "trails": n, "share": n / ends.total(), "exit_rate": n / visits[state]}
        for state, n in ends.most_common()
    ]


def test_the_funnel_is_that_of_the_command(cli, fixtures, tmp_path):
    log, page = fixtures / "shop.csv", tmp_path / "page.html"
    asked = ["--step", "category|search", "--step", "cart", "--within", "90s"]
    found = cli.json("report", log, *asked, "--max-order", 2, "-o", page)
    assert found["funnel"] == cli.json("funnel", log, *asked)
    assert "funnel_steps" in found["charts"]
    assert "--step &#39;category|search&#39; --step cart --within 90s<" in page.read_text(encoding="utf-8")
    assert "there is no --step" in cli.error("report", log, "--within", "1h", "-o", page)
    assert "Did you mean 'cart'" in cli.error("report", log, "--step", "crat", "-o", page)


def test_robustness_equals_sweeping_with_each_filter(fixtures):
    log = {"log": fixtures / "shop.csv", "user": "user_id", "session": "null"}
    report = tc.report(**log)
    for chart, options in [
        ("without_self_loops", {"drop_self_loops": True}),
        ("without_short_trails", {"min_length": 6}),
        ("cut_at_30_minutes", {"gap": "30m"}),
    ]:
        assert column(report, chart, "filtered") == held_out_gains(**log, **options)
    assert column(report, "cut_at_30_minutes", "as_read") == held_out_gains(**log)
    assert max(column(report, "cut_at_30_minutes", "first_order_filtered")) < 0.002


def test_a_first_order_log_shows_the_memory_that_a_filter_makes(fixtures):
    report = tc.report(fixtures / "news.txt", format="trails")
    real, twin = (column(report, "without_short_trails", name)[-1] for name in ("filtered", "first_order_filtered"))
    assert report.sweep.verdict.order == 1
    assert real > 0.005
    assert twin == pytest.approx(real, abs=0.01)
    assert not {"states", "budget", "pruning", "cut_at_30_minutes"} & report.charts.keys()
    assert "the log has no time for each event" in report.html


def test_a_large_log_is_sampled_by_whole_users_and_says_so(fixtures, monkeypatch):
    monkeypatch.setattr(robustness, "SAMPLED_EVENTS", 4000)
    whole = tc.trails(fixtures / "shop.csv", session="null")
    sample = robustness.Sample.of(whole, tc.count(whole))

    def events_by_user(trails):
        return dict(whole.db.execute(f"select user_id, sum(len(states)) from {trails.relation} group by user_id"))

    assert sample.trails.account.events == pytest.approx(4000, rel=0.2)
    assert events_by_user(sample.trails) == events_by_user(sample.cut_at(robustness.GAP))
    assert events_by_user(sample.trails).items() < events_by_user(whole).items()
    report = tc.report(whole)
    assert f"random sample of the users: {sample.trails.account.events:,} events" in report.html
    assert report.charts["without_self_loops"].title.endswith("before in the same sample")


def test_a_sample_thins_the_copies_of_a_trail(monkeypatch):
    monkeypatch.setattr(robustness, "SAMPLED_EVENTS", 4000)
    log = [["a", "b"]] * 5000 + [[str(number), "b"] for number in range(5000)]
    sample = robustness.Sample.of(tc.trails(log), tc.count(log)).trails
    assert sample.account.trails == pytest.approx(2000, rel=0.06)
    assert sample.account.states == pytest.approx(1000, rel=0.12)


def test_the_log_is_opened_once(fixtures, monkeypatch):
    opened, read_log = [], trails_module.read_log
    monkeypatch.setattr(trails_module, "read_log", lambda *arguments: opened.append(arguments) or read_log(*arguments))
    assert "cut_at_30_minutes" in tc.report(fixtures / "shop.csv", session="null", goal="purchase").charts
    assert len(opened) == 1


def test_the_page_holds_no_user_and_no_folder(fixtures, tmp_path):
    folder = tmp_path / "private-folder"
    folder.mkdir()
    log = shutil.copy(fixtures / "shop.csv", folder)
    (folder / "groups.csv").write_text("state,group\nhome,front\nsearch,search\nproduct,product\n")
    users = {user for (user,) in duckdb.execute("select user_id from read_csv(?)", [log]).fetchall()}
    first, second = sorted(users)[:2]
    options = {"where": f"user_id <> '{first}'", "user": f"nullif(user_id, '{second}')", "map": folder / "groups.csv"}
    page = tc.report(log, time="timestamp", **options).html
    assert users.isdisjoint(re.findall(r"\w+", page))
    assert "private-folder" not in page
    assert "trailchain report shop.csv --user … --time timestamp --where … --map groups.csv<" in page


@pytest.mark.parametrize(("files", "user"), [(["ann.csv", "bob.csv"], "user"), (["ann.csv"], "filename")])
def test_files_that_may_be_named_after_users_are_not_named(tmp_path, files, user):
    for name in files:
        (tmp_path / name).write_text("user,page\n1,a\n1,b\n")
    assert command(tc.trails(tmp_path, user=user), {}) == "trailchain report '*.csv'"


def test_the_command_holds_what_was_given_and_not_what_a_format_filled_in(data):
    assert ">trailchain report ga4_events_sample.parquet<" in tc.report(data / "ga4_events_sample.parquet").html


def log_with_names(states, filling):
    rng = random.Random(0)
    names = [f"https://shop.example/{filling}/{number}" for number in range(states)]
    return [[name, *rng.choices(names, k=3), rng.choice(["buy", name])] for name in names * 2]


def test_the_page_stays_under_10_mb_whatever_the_names():
    assert len(tc.report(log_with_names(15_000, "<é&>" * 10), max_order=2).html.encode()) < 10_000_000
    assert len(tc.report(log_with_names(700, "&🛒" * 500), goal="buy", max_order=2).html.encode()) < 10_000_000


def test_the_explorer_gives_up_room_on_a_page_that_is_too_large(monkeypatch):
    trails = tc.trails(log_with_names(400, "&" * 300))
    whole = len(tc.report(trails, max_order=2).html.encode())
    monkeypatch.setattr("trailchain.engine.report.page.MOST_BYTES", whole - 100_000)
    page = tc.report(trails, max_order=2).html
    assert len(page.encode()) <= whole - 100_000
    assert "for room" in page


def test_every_chart_is_a_valid_figure_with_a_table_and_a_notebook_form(shop):
    for chart in shop.charts.values():
        assert len(chart.figure().data) == len(chart.spec["data"])
        assert len(chart.to_pandas()) == len(chart.table) > 0
        bundle = json.loads(json.dumps(chart._repr_mimebundle_(), allow_nan=False))
        assert bundle["application/vnd.plotly.v1+json"]["layout"]["title"]["text"]
        assert "<table>" in bundle["text/html"]
    assert list(shop.charts["gain"].figure().data[0].y) == [row.held_out_gain for row in shop.sweep.orders[1:]]


def test_a_log_too_small_to_hold_out_claims_no_test():
    page = tc.report([["a"]]).html
    assert "Nothing could be held out" in page
    assert "tested on the rest" not in page
    assert "With no memory found" not in page


def test_a_rare_goal_survives_top_states(fixtures):
    result = tc.report(fixtures / "shop.csv", goal="purchase", top_states=3, max_order=2)
    assert result.attribution.converting_trails == 371


def test_every_goal_that_is_given_counts(cli, tmp_path):
    (tmp_path / "log.seq").write_text("a b\na c\na d\n" * 20)
    page = tmp_path / "page.html"
    found = cli.json("report", tmp_path / "log.seq", "--goal", "b", "--goal", "c", "--max-order", 2, "-o", page)
    assert found["attribution"]["conversions"] == 40
    assert "--goal b --goal c" in page.read_text(encoding="utf-8")
    assert "What leads to “<bdi>b</bdi>” or “<bdi>c</bdi>”?" in page.read_text(encoding="utf-8")
