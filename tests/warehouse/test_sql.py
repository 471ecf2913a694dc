import duckdb
import oracle
import pandas as pd
import pytest

import trailchain as tc

TRAILS = [["a", "b"], ["a", "b"], ["a", "=c\x1b"], ["b"]]
AFTER_A = "select state, probability from next_states(['a']) order by state"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    tc.count(TRAILS, max_order=2).save(folder / "counts.duckdb")
    tc.fit(TRAILS, method="fixed", order=1, smoothing="none").save(folder / "model.duckdb")
    return folder


@pytest.mark.parametrize("name", ["counts.duckdb", "model.duckdb"])
def test_files_and_objects_answer_alike(cli, saved, name):
    expected = [("=c\x1b", pytest.approx(1 / 3)), ("b", pytest.approx(2 / 3))]
    assert tc.sql(tc.load(saved / name), AFTER_A).rows == expected
    assert [tuple(row.values()) for row in cli.json("sql", saved / name, AFTER_A)["rows"]] == expected
    assert "\x1b" not in cli.text("sql", saved / name, AFTER_A)


def test_a_log_has_its_trails_and_their_counts(cli, fixtures):
    log = pd.read_csv(fixtures / "shop.csv", dtype=str).sort_values("timestamp", kind="stable")
    expected = log.groupby(["user_id", "session_id"])["page"].agg(list).to_dict()
    rows = tc.sql(fixtures / "shop.csv", "select user_id, session_id, states from trails").rows
    assert {(user, str(session)): states for user, session, states in rows} == expected
    rows = cli.json("sql", fixtures / "shop.csv", "select history, next, n from transitions where k = 2")["rows"]
    assert {(tuple(row["history"]), row["next"]): row["n"] for row in rows} == oracle.steps(expected.values(), 2)


def test_options_relabel_saved_counts(saved):
    assert tc.sql(saved / "counts.duckdb", "select state, visits from states", top_states=1).rows == [
        ("(other)", 4),
        ("a", 3),
    ]


def test_an_answer_keeps_every_column(cli, saved, tmp_path):
    query = "select 1 as a_b, null as a_b, 1.5 as d, [null, 'x'] as l, date '2024-03-01' as t"
    assert cli.text("sql", saved / "counts.duckdb", query, "-o", tmp_path / "a.csv").split()[:2] == ["a_b", "a_b_1"]
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == '1,,1.5,"[null,""x""]",2024-03-01'
    cli.text("sql", saved / "counts.duckdb", f"select unnest([{2**60 + 1}, null]) as id", "-o", tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text().split()[1] == str(2**60 + 1)
    assert cli.json("sql", saved / "counts.duckdb", "select 1 as a where false") == {"columns": ["a"], "rows": []}


@pytest.mark.parametrize(
    ("query", "words"),
    [("selec 1", "syntax error"), ("from nowhere", "nowhere"), ("", "empty"), ("delete from counts", "read-only")],
)
def test_a_bad_query_is_a_users_mistake(cli, saved, query, words):
    assert words in cli.error("sql", saved / "counts.duckdb", query)


def test_a_strangers_view_reads_no_file(cli, tmp_path):
    file, secret = tmp_path / "c.duckdb", tmp_path / "secret.txt"
    secret.write_text("hidden")
    tc.count(TRAILS).save(file)
    with duckdb.connect(file) as stranger:
        stranger.execute(f"create or replace view states as select content as state from read_text('{secret}')")
    assert "disabled by configuration" in cli.error("sql", file, "from states")
    assert tc.sql(file, "select max(state) from states", connection=duckdb.connect()).rows == [("b",)]


@pytest.mark.parametrize("setup", ["select 1", "create schema s; use s", 'attach \':memory:\' as "x y"; use "x y"'])
def test_a_callers_connection_is_left_as_it_was(setup):
    own = duckdb.connect()
    own.execute(f"set TimeZone = 'Asia/Tokyo'; {setup}")
    own.execute("create table clicks as from (values (1, 1, 'a'), (1, 2, 'b'), (2, 1, 'b')) as t(user_id, ts, page)")
    own.execute("create temp table prices as select 'b' as state, 10 as price")
    own.execute("create table counts as select 'not those of the log' as x")

    def snapshot():
        kinds = ("settings", "databases", "tables", "views")
        return [own.execute(f"select t::varchar from duckdb_{kind}() as t order by 1").fetchall() for kind in kinds]

    before = snapshot()
    assert tc.sql("clicks", "select visits * price from states join prices using (state)", connection=own).rows == [
        (20,)
    ]
    assert tc.sql(own.table("clicks"), AFTER_A, connection=own).rows == [("b", 1.0)]
    with pytest.raises(tc.TrailchainError, match="nowhere"):
        tc.sql("clicks", "from nowhere", connection=own)
    assert snapshot() == before
    own.begin()
    with pytest.raises(tc.TrailchainError, match="transaction"):
        tc.sql(TRAILS, "from states", connection=own)


@pytest.mark.parametrize("name", ["counts.duckdb", "model.duckdb"])
def test_a_file_says_why_it_has_no_trails(cli, saved, name):
    assert "name the log itself" in cli.error("sql", saved / name, "from trails")
