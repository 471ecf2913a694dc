"""Saved counts and models know the columns that they were made from."""

import json
import re
import shutil

import duckdb
import pandas as pd
import pytest

import trailchain as tc


@pytest.fixture(scope="module")
def shop(fixtures):
    log = pd.read_csv(fixtures / "shop.csv")
    return log.assign(section=log["page"].str[0])


def saved(thing, file):
    thing.save(file)
    return file


def exported_bits(folder, events):
    warehouse = duckdb.connect()
    warehouse.register("frame", events.assign(timestamp=pd.to_datetime(events["timestamp"])))
    warehouse.execute("create table events as from frame;" + (folder / "load.sql").read_text())
    return warehouse.sql((folder / "score.sql").read_text()).aggregate("sum(bits) / sum(steps)").fetchall()[0][0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"state": "section"},
        {"state": "upper(page)"},
        {"session": "none"},
        {"user": "device", "session": "user_id"},
    ],
)
def test_score_and_export_use_the_columns_of_the_training_log(shop, tmp_path, options):
    model = tc.load(saved(tc.fit(shop, max_order=2, **options), tmp_path / "model.duckdb"))
    wanted = model.score(tc.trails(shop, **options)).bits_per_step
    assert model.score(shop).bits_per_step == pytest.approx(wanted)
    tc.export(model, tmp_path / "sql")
    assert exported_bits(tmp_path / "sql", shop) == pytest.approx(wanted)


def test_a_given_column_comes_before_the_recorded_one(shop):
    model = tc.fit(shop, max_order=1, state="section")
    renamed = shop.rename(columns={"section": "area"})
    assert model.score(renamed, state="area").bits_per_step == model.score(shop).bits_per_step
    with pytest.raises(tc.TrailchainError, match="was 'section', which this log lacks"):
        model.score(renamed)


def test_a_log_with_other_usual_names_is_still_scored(shop, caplog):
    model = tc.fit(shop, max_order=1)
    renamed = shop.rename(columns={"user_id": "visitor", "timestamp": "ts", "page": "url", "session_id": "visit_id"})
    assert model.score(renamed).bits_per_step == model.score(shop).bits_per_step
    assert model.score(model.simulate(50).to_pandas()).unknown_steps == 0
    assert "`session` was 'session_id', which this log lacks" in caplog.text


def test_a_table_of_trails_is_scored_by_its_recorded_path(tmp_path):
    log = pd.DataFrame({"route": ["a > b", "b > a > b"], "Copies (n)": [3, 4]})
    model = tc.load(saved(tc.fit(log, path="route", weight="copies (n)"), tmp_path / "model.duckdb"))
    assert model.score(log).steps == 3 * 3 + 4 * 4


@pytest.mark.parametrize("command", ["merge", "compare"])
@pytest.mark.parametrize(
    ("change", "options", "column"),
    [(lambda log: log.drop(columns="session_id"), {}, "session"), (lambda log: log, {"state": "section"}, "state")],
)
def test_counts_of_other_columns_are_refused(cli, shop, tmp_path, command, change, options, column):
    first = saved(tc.count(shop, until="2024-03-06"), tmp_path / "first.duckdb")
    second = saved(tc.count(change(shop), since="2024-03-06", **options), tmp_path / "second.duckdb")
    arguments = [command, first, second, *(["-o", tmp_path / "sum.duckdb"] if command == "merge" else [])]
    assert re.search(f"--{column}: .*--allow {column}", cli.error(*arguments))
    assert cli.text(*arguments, "--allow", column)


def test_a_column_is_the_same_whether_it_was_given_or_found(shop):
    halves = tc.count(shop, until="2024-03-06"), tc.count(shop, since="2024-03-06", state="PAGE", user="user_id")
    assert tc.merge(halves).account.events == len(shop)


def test_counts_of_another_state_are_not_scored(shop):
    with pytest.raises(tc.TrailchainError, match="`state`: section and page"):
        tc.fit(shop, max_order=1, state="section").score(tc.count(shop))


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("user", "nullif(user_id, 'u-secret')"),
        ("state", "if(user_id = 'u-secret', 'x', page)"),
        ("state", "if(device = 'u-secret', 'x', page)"),
        ("referrer", "if(user_id = 'u-secret', null, page)"),
    ],
)
def test_an_expression_that_may_name_a_user_is_asked_for_again(shop, tmp_path, name, sql):
    file = saved(tc.fit(shop, max_order=1, **{name: sql}), tmp_path / "model.duckdb")
    with duckdb.connect(file, read_only=True) as opened:
        assert "secret" not in str(opened.sql("from about").fetchall())
    with pytest.raises(tc.TrailchainError, match=f"Give `{name}` again"):
        tc.load(file).score(shop)
    assert tc.load(file).score(shop, **{name: sql}).input.kept == len(shop)


@pytest.mark.parametrize("place", [{"columns": {"state": None}}, {"options": {"referrer": None}}])
def test_a_files_expression_cannot_read_other_data(fixtures, shop, tmp_path, place):
    [(part, entry)] = place.items()
    patch = {"preparation": {part: dict.fromkeys(entry, f"(from read_text('{fixtures / 'news.txt'}') select content)")}}
    file = shutil.copyfile(fixtures / "format-1" / "model.duckdb", tmp_path / "model.duckdb")
    with duckdb.connect(file) as opened:
        opened.execute("update about set metadata = json_merge_patch(metadata, ?)", [json.dumps(patch)])
    for use in (lambda model: model.score(shop), lambda model: tc.export(model, tmp_path / "sql")):
        with pytest.raises(tc.TrailchainError, match="not taken from a file"):
            use(tc.load(file))


def test_an_expression_is_not_exported_to_another_dialect(shop, tmp_path):
    model = tc.fit(shop, max_order=1, state="page[:3]")
    with pytest.raises(tc.TrailchainError, match="in DuckDB's SQL"):
        tc.export(model, tmp_path, "postgres")
    assert tc.export(model, tmp_path, "postgres", state="left(page, 3)")


def test_trails_of_another_state_are_scored_only_on_request(shop):
    model, trails = tc.fit(shop, max_order=1, state="section"), tc.trails(shop)
    for use in (lambda: model.score(trails), lambda: tc.mine(model, log=trails)):
        with pytest.raises(tc.TrailchainError, match="`state`: section and page"):
            use()
    assert model.score(trails, state="page").unknown_steps == len(shop)


def test_counts_of_another_path_are_refused():
    log = pd.DataFrame({"pages": ["a > b"], "channels": ["x > y"]})
    with pytest.raises(tc.TrailchainError, match="`path`: pages and channels"):
        tc.merge(tc.count(log, path="pages"), tc.count(log, path="channels"))


def test_two_logs_with_other_state_columns_are_compared_only_on_request(shop):
    renamed = shop.rename(columns={"page": "event"})
    with pytest.raises(tc.TrailchainError, match="`state`: page and event"):
        tc.compare(shop, renamed)
    assert not tc.compare(shop, renamed, allow="state").different


def test_a_name_that_needs_quotes_agrees_with_itself(shop, tmp_path):
    file = saved(tc.count(shop.rename(columns={"page": "page.path"}), state="page.path"), tmp_path / "c.duckdb")
    assert tc.count(file, state="page.path").account.events == len(shop)


def test_an_expression_of_the_states_column_is_kept_with_its_values(shop, tmp_path):
    model = tc.load(saved(tc.fit(shop, max_order=1, state="replace(page, 'a', '_')"), tmp_path / "model.duckdb"))
    assert model.score(shop).unknown_steps == 0


def test_lists_need_no_withheld_column(shop, tmp_path):
    model = tc.load(saved(tc.fit(shop, max_order=1, user="substr(user_id, 1, 6)"), tmp_path / "model.duckdb"))
    assert model.score([["home", "search"]]).steps == 3


def test_a_simulated_log_passes_a_catch_all_rule_unchanged(shop, tmp_path):
    (tmp_path / "map.csv").write_text("glob,group\nhome,start\nc*,late\n*,rest\n")
    model = tc.fit(shop, max_order=2, map=tmp_path / "map.csv")
    assert model.score(model.simulate(200).trails).input.states == 3


def test_a_map_that_was_given_to_counts_is_repeated_after_the_cut(tmp_path):
    (tmp_path / "map.csv").write_text("state,group\n1,left\n2,left\n3,right\n")
    log = pd.DataFrame({"user": 1, "x": [0, 1, 0, 2, 2, 1], "y": 0})
    options = {"method": "fixed", "order": 2, "map": tmp_path / "map.csv"}
    counts = tc.count(log, grid="1x3", screen="3x1")
    model = tc.load(saved(tc.fit(counts, **options), tmp_path / "model.duckdb"))
    assert model.score(log).steps == model.score(counts).steps == 6
    assert model.predict(["left", "left"]).context == ["left", "left"]
    with pytest.raises(tc.TrailchainError, match="came before counting"):
        tc.fit(log, grid="1x3", screen="3x1", **options).score(counts)


def test_a_model_that_a_warehouse_cannot_prepare_for_is_not_exported(shop, tmp_path):
    with pytest.raises(tc.TrailchainError, match="`min_dwell` cannot apply"):
        tc.export(tc.fit(shop, max_order=1, min_dwell="40s"), tmp_path)


def test_a_time_orders_a_log_that_lacks_the_recorded_order():
    log = pd.DataFrame({"user": 1, "page": ["c", "b", "a"], "n": [3, 2, 1]})
    model = tc.fit(log, method="fixed", order=1, order_by="n")
    later = pd.DataFrame({"user": 1, "page": ["c", "a", "b"], "timestamp": [3, 1, 2]})
    assert model.score(later).bits_per_step == model.score([["a", "b", "c"]]).bits_per_step
    assert model.score(later).bits_per_step != model.score([["c", "a", "b"]]).bits_per_step


@pytest.mark.parametrize("given", [{}, {"state": "path"}])
def test_a_page_called_path_is_not_taken_for_the_recorded_trails(given):
    model = tc.fit(pd.DataFrame({"path": ["/a > /b", "/a > /c"]}), max_order=1, path="path")
    events = pd.DataFrame({"user": 1, "path": ["/a", "/b"], "timestamp": [1, 2]})
    wanted = model.score([["/a", "/b"]]).bits_per_step
    assert model.score(events, **given).bits_per_step == wanted
    assert model.score(pd.DataFrame({"user": [1], "path": ["/a > /b"]})).bits_per_step == wanted


def test_a_format_knows_its_users_better_than_an_earlier_log_of_another_kind():
    plain = pd.DataFrame({"user_id": 1, "session_id": 1, "page": ["/a", "/b"], "timestamp": [1, 2]})
    snowplow = pd.DataFrame(
        {"user_id": "shared", "domain_userid": [1, 1, 2, 2], "domain_sessionid": 1, "event_id": range(4)}
        | {"event": "page_view", "page_urlpath": ["/a", "/b"] * 2, "derived_tstamp": [1, 2] * 2}
    )
    assert tc.fit(plain, max_order=1).score(snowplow).steps == 6
    assert tc.fit(snowplow, max_order=1, format="snowplow", user="user_id").score(snowplow).steps == 5


@pytest.mark.parametrize("options", [{"time": "seen-1"}, {"time": "seen", "session": "None"}])
def test_what_only_looks_like_a_name_is_not_exported_as_one(tmp_path, options):
    log = pd.DataFrame({"user": 1, "page": ["a", "b", "a"], "seen": [1_700_000_003, 1_700_000_002, 1_700_000_001]})
    model = tc.load(saved(tc.fit(log, max_order=1, **options), tmp_path / "model.duckdb"))
    tc.export(model, tmp_path / "sql", time_format="s")
    bits = exported_bits(tmp_path / "sql", log.assign(timestamp=0))
    assert bits == pytest.approx(model.score(log).bits_per_step)
