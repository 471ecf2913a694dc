import json
import math
import shutil

import duckdb
import pytest

import trailchain as tc


def test_a_saved_model_predicts_as_it_did_in_python_and_in_sql(case, tmp_path):
    case.model.save(tmp_path / "model.duckdb")
    loaded = tc.load(tmp_path / "model.duckdb")
    assert loaded.to_dict() == case.model.to_dict()
    assert loaded.score(case.trails) == case.model.score(case.trails)
    with duckdb.connect(tmp_path / "model.duckdb", read_only=True) as db:
        for history in [[], ["never seen"], ["never seen", "s0"], *case.trails[:3]]:
            prediction = case.model.predict(history, top=100)
            assert loaded.predict(history, top=100) == prediction
            assert loaded.predict(history, mid_trail=True) == case.model.predict(history, mid_trail=True)
            in_sql = dict(db.execute("from next_states(?)", [history]).fetchall())
            assert in_sql == pytest.approx({row.state: row.probability for row in prediction.predictions}, rel=1e-12)
        assert {tuple(history) for (history,) in db.execute("select history from contexts").fetchall()} == case.kept


def test_the_views_show_labels(tmp_path):
    trails = [["it's", "NULL"]] * 3 + [["it's"]]
    tc.fit(trails, method="fixed", order=1, smoothing="none").save(tmp_path / "model.duckdb")
    with duckdb.connect(tmp_path / "model.duckdb", read_only=True) as db:
        assert db.sql("select state, visits, exit_rate from states order by state").fetchall() == [
            ("NULL", 3, 1.0),
            ("it's", 4, 0.25),
        ]
        assert db.sql("from transitions where history = ['it''s'] order by n").fetchall() == [
            (["it's"], None, 1, 0.25),
            (["it's"], "NULL", 3, 0.75),
        ]


def test_a_model_holds_no_user_and_no_path(tmp_path):
    log = tmp_path / "secret-name.csv"
    log.write_text("user_id,page\n" + "".join(f"secret-user-{n},{page}\n" for n in range(30) for page in "ab"))
    (tmp_path / "secret-map.csv").write_text("state,group\na,A\nb,B\n")
    model = tc.fit(log, where="user_id != 'secret-user-3'", map=str(tmp_path / "secret-map.csv"))
    model.save(tmp_path / "model.duckdb")
    with duckdb.connect(tmp_path / "model.duckdb", read_only=True) as db:
        tables = [name for (name,) in db.sql("select table_name from duckdb_tables()").fetchall()]
        contents = str([db.table(table).fetchall() for table in tables])
    assert "'A'" in contents
    assert "secret" not in contents
    assert tc.load(tmp_path / "model.duckdb").predict(["a"]).context[-1] == "A"
    with pytest.raises(tc.TrailchainError, match="is an input"):
        model.save(log)


def test_a_model_of_format_1_opens_whole(fixtures):
    model = tc.load(fixtures / "format-1" / "model.duckdb")
    raw = tc.fit(fixtures / "shop.csv", method="fixed", order=2, gap="30m")
    assert (model.method, model.order, model.labels, model.contexts) == ("best", 2, raw.labels, raw.contexts)
    assert model.log_likelihood == pytest.approx(raw.log_likelihood)
    assert model.arrays.plan.shaping() == {"gap": "30m"}
    assert model.states().to_pandas()["pagerank"].tolist() == pytest.approx(
        raw.states().to_pandas()["pagerank"].tolist()
    )
    in_sample = -raw.log_likelihood / math.log(2) / (raw.input.events + raw.input.trails)
    assert in_sample < model.score(fixtures / "shop.csv").bits_per_step < in_sample + 0.01


def edited_metadata(change):
    return f"update about set metadata = json_merge_patch(metadata, '{json.dumps(change)}')"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("update about set format = 4", "Upgrade trailchain"),
        ("update about set kind = 'counts'", "is saved counts, but a saved model"),
        ("drop table link_table", "no plain table called link_table"),
        ("alter table link_table rename to t; create view link_table as from t", "no plain table called link_table"),
        ("alter table transition_table drop column n", "damaged"),
        ("update state_table set label = 'same' where id > 0", "not distinct"),
        ("update link_table set next = 99", "first-order counts"),
        ("update context_table set parent = id where id = 12", "do not form a tree"),
        ("update context_table set distribution = 9999 where id = 3", "has no distribution"),
        ("update context_table set state = null where id = 3", "missing values"),
        ("delete from distribution_table where id = 3", "not numbered"),
        ("update distribution_table set parent = id where id = 3", "do not match"),
        ("update distribution_table set backoff = 'nan' where id = 3", "add up to 1"),
        ("update transition_table set probability = probability * 0.9 where distribution = 20", "add up to 1"),
        ("update transition_table set n = n + 1", "counts do not add up"),
        ("update transition_table set rank = -1", "ranks"),
        ("update transition_table set shorter = 0 where distribution = 20", "their parents"),
        ("delete from transition_table", "damaged"),
        ("delete from context_table", "damaged"),
        (edited_metadata({"smoothing": []}), "smoothing"),
        (edited_metadata({"order": 1}), "not of the order"),
        (edited_metadata({"input": 3}), "damaged"),
        (edited_metadata({"preparation": {"groupings": [{}]}}), "damaged"),
        (edited_metadata({"preparation": {"options": {"outside": [[3]]}}}), "damaged"),
    ],
)
def test_a_damaged_model_is_refused(cli, fixtures, tmp_path, edit, words):
    model = shutil.copyfile(fixtures / "format-1" / "model.duckdb", tmp_path / "model.duckdb")
    with duckdb.connect(model) as db:
        db.execute(edit)
    assert words in cli.error("predict", model, "home")


def test_other_files_are_refused(cli, fixtures, tmp_path):
    whole = (fixtures / "format-1" / "model.duckdb").read_bytes()
    (tmp_path / "cut.duckdb").write_bytes(whole[: len(whole) // 2])
    assert "damaged" in cli.error("states", tmp_path / "cut.duckdb")
    assert "not a saved model" in cli.error("states", fixtures / "shop.csv")
    assert "no file" in cli.error("states", tmp_path / "none.duckdb")
