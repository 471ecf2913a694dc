import json
import math
import random
import shutil
import subprocess
from collections import Counter

import duckdb
import oracle
import pytest

import trailchain as tc

AWKWARD = ["007", "7", "NULL", "it's", 'a,"b"', "x\ny", "(end)", "{{ x }}", "\\n", "é🙂"]
# What fixtures/format-1/counts.duckdb was made from, at order 2.
FORMAT_1 = [["home", "search", "item"]] * 12 + [["home", "item"], ["item"], ["search", "search", "it's é"]]


@pytest.fixture
def trails():
    rng = random.Random(1)
    return [[rng.choice(AWKWARD) for _ in range(rng.randint(1, 6))] for _ in range(300)]


@pytest.fixture
def shop(fixtures, tmp_path):
    tc.count(fixtures / "shop.csv", max_order=3, gap="30m", state="page").save(tmp_path / "shop.duckdb")
    return tmp_path / "shop.duckdb"


@pytest.mark.parametrize("order", [0, 1, 3])
def test_counts_come_back_as_they_were(trails, tmp_path, order):
    counts = tc.count(trails, max_order=order, min_length=2)
    counts.save(tmp_path / "c")
    loaded = tc.load(tmp_path / "c")
    assert oracle.labelled(loaded) == oracle.steps([trail for trail in trails if len(trail) > 1], order)
    assert oracle.labelled(loaded, with_folds=True) == oracle.labelled(counts, with_folds=True)
    assert (loaded.account, loaded.plan.to_json(), loaded.fold_by) == (counts.account, counts.plan.to_json(), "trail")


def test_saved_counts_stand_for_the_log(cli, fixtures, tmp_path):
    cli.text("count", fixtures / "shop.csv", "--max-order", 3, "-o", tmp_path / "c.duckdb")
    saved, direct = (cli.json("sweep", log, "--max-order", 2) for log in (tmp_path / "c.duckdb", fixtures / "shop.csv"))
    assert saved["input"] == direct["input"]
    assert saved["orders"] == [pytest.approx(row) for row in direct["orders"]]


def test_the_file_names_no_user_and_no_path(tmp_path):
    folder = tmp_path / "private-folder"
    folder.mkdir()
    (folder / "log.csv").write_text("user_id,page\n" + "".join(f"person-{i % 70},p{i % 3}\n" for i in range(300)))
    (folder / "map.csv").write_text("state,group\np0,a\np1,b\n")
    tc.count(folder / "log.csv", map=folder / "map.csv", where="user_id <> 'person-3'").save(folder / "c.duckdb")
    with duckdb.connect(folder / "c.duckdb", read_only=True) as file:
        tables = [name for (name,) in file.execute("select table_name from duckdb_tables()").fetchall()]
        content = str([file.table(name).fetchall() for name in tables]).encode() + (folder / "c.duckdb").read_bytes()
    assert b"p0" in content
    assert [word for word in (b"person-", b"private-folder", b"log.csv", b"map.csv") if word in content] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--gap", "1h"], "made with --gap 30m"),
        (["--drop-self-loops"], "--drop-self-loops cannot apply"),
        (["--state", "device"], "made with --state page"),
        (["--where", "device = 'mobile'"], "--where"),
        (["--since", "2024-03-05"], "--since"),
        (["--max-order", "4"], "hold orders 0 to 3"),
    ],
)
def test_an_option_that_contradicts_the_counts_is_refused(cli, shop, options, words):
    assert words in cli.error("sweep", shop, *options)


def test_options_that_agree_are_accepted(shop):
    assert tc.count(shop, gap="1800s", state="page", threads=1).account == tc.load(shop).account


@pytest.mark.parametrize("options", [{"top_states": 3}, {"map": True}, {"map": True, "top_states": 2}])
def test_relabelled_counts_are_those_of_the_relabelled_log(fixtures, shop, tmp_path, options):
    if "map" in options:
        (tmp_path / "map.csv").write_text("state,group\ncart,buy\ncheckout,buy\nhome,home\nsearch,find\n")
        options = options | {"map": tmp_path / "map.csv"}
    later, at_once = tc.count(shop, **options), tc.count(fixtures / "shop.csv", max_order=3, gap="30m", **options)
    assert oracle.labelled(later, with_folds=True) == oracle.labelled(at_once, with_folds=True)
    assert (later.plan.to_json(), later.account) == (at_once.plan.to_json(), at_once.account)
    assert tc.count(later, **options).plan.to_json() == later.plan.to_json()


def test_grouping_cannot_undo_drop_self_loops(trails):
    with pytest.raises(tc.TrailchainError, match="new self-loops"):
        tc.count(tc.count(trails, drop_self_loops=True), top_states=2)


def test_whatever_needs_trails_refuses_counts(shop, fixtures):
    for counts in (shop, tc.load(shop)):
        with pytest.raises(tc.TrailchainError, match="needs whole trails"):
            tc.trails(counts)
    with pytest.raises(tc.TrailchainError, match="only logs, or only saved counts"):
        tc.count([shop, fixtures / "shop.csv"])


@pytest.mark.parametrize(
    "damage",
    [
        "delete from counts where rowid = 5",
        "update counts set next = 99 where rowid = 5",
        "update counts set fold = null where rowid = 5",
        "update counts set h2 = 1 where h2 = 2",
        "delete from labels where id = 2",
        "update about set metadata = '{}'",
        "update about set metadata = json_merge_patch(metadata, '{\"max_order\": 4}')",
    ],
)
def test_altered_counts_are_called_damaged(cli, shop, damage):
    with duckdb.connect(shop) as file:
        file.execute(damage)
    assert "is damaged" in cli.error("sweep", shop)


def test_format_1_opens_whole(fixtures):
    counts = tc.load(fixtures / "format-1" / "counts.duckdb")
    assert oracle.labelled(counts) == oracle.steps(FORMAT_1, 2)
    assert oracle.labelled(counts, with_folds=True) == oracle.labelled(tc.count(FORMAT_1, max_order=2), with_folds=True)
    assert (counts.account.events, counts.account.trails, counts.fold_by) == (42, 15, "trail")
    with pytest.raises(tc.TrailchainError, match="same counts"):
        tc.merge(counts, tc.count(FORMAT_1))


def test_a_newer_format_is_refused(cli, fixtures, tmp_path):
    with duckdb.connect(shutil.copy(fixtures / "format-1" / "counts.duckdb", tmp_path)) as file:
        file.execute("update about set format = 3")
    assert "counts of format 3, which is newer" in cli.error("sweep", tmp_path / "counts.duckdb")


@pytest.fixture(params=["this DuckDB", "DuckDB 1.x"])
def shell(request, service):
    """Runs queries on a file with nothing but DuckDB."""

    def here(file, *queries):
        with duckdb.connect(file, read_only=True) as connection:
            return json.loads(json.dumps([connection.execute(query).fetchall() for query in queries]))

    def in_version_1(file, *queries):
        script = (
            "import duckdb, json, sys; assert duckdb.__version__ < '2'; c = duckdb.connect(sys.argv[1], True); "
            "print(json.dumps([c.execute(query).fetchall() for query in sys.argv[2:]]))"
        )
        run = subprocess.run([python, "-c", script, file, *queries], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)

    if request.param == "this DuckDB":
        return here
    python = service("TRAILCHAIN_DUCKDB1_PYTHON")
    return in_version_1


@pytest.mark.parametrize("kept", [False, True], ids=["new", "format 1"])
def test_the_views_explain_the_counts(shell, trails, fixtures, tmp_path, kept):
    trails, file = (FORMAT_1, fixtures / "format-1" / "counts.duckdb") if kept else (trails, tmp_path / "c.duckdb")
    if not kept:
        tc.count(trails, max_order=2).save(file)
    transitions, flat, contexts, states = shell(
        file, "from transitions", "select [h2, h1], next, n from transitions_2", "from contexts", "from states"
    )
    expected = {k: oracle.by_context(trails, k) for k in range(3)}
    assert {(k, tuple(history), state): (n, p) for k, history, state, n, p in transitions} == {
        (k, history, state): (n, n / after.total())
        for k in expected
        for history, after in expected[k].items()
        for state, n in after.items()
    }
    assert {(tuple(history), state): n for history, state, n in flat} == oracle.steps(trails, 2)
    assert len(contexts) == sum(map(len, expected.values()))
    for k, history, n, successors, bits in contexts:
        after = expected[k][tuple(history)]
        assert (n, successors) == (after.total(), len(after))
        assert bits == pytest.approx(-oracle.log_likelihood([after]) / n / math.log(2))
    visits, starts, ends = (
        Counter(s for t in trails for s in part(t)) for part in (list, lambda t: t[:1], lambda t: t[-1:])
    )
    assert sorted(states) == sorted([s, n, n / visits.total(), starts[s], ends[s]] for s, n in visits.items())


@pytest.mark.parametrize(
    ("arguments", "context"),
    [
        ("[]", (None, None)),
        ("['7']", (None, "7")),
        ("[7], mid_trail := true", ("7",)),
        ("['007', 'NULL', 'it''s']", ("NULL", "it's")),
        ("['unheard of', '007']", ("007",)),
        ("['007', 'unheard of']", ()),
    ],
)
def test_the_macro_gives_what_follows_the_longest_known_ending(shell, trails, tmp_path, arguments, context):
    tc.count(trails, max_order=2).save(tmp_path / "c.duckdb")
    [rows] = shell(tmp_path / "c.duckdb", f"from next_states({arguments})")
    after = oracle.by_context(trails, len(context))[context]
    assert {state: rest for state, *rest in rows} == {s: [n / after.total(), n, len(context)] for s, n in after.items()}


def test_a_model_of_format_1_explains_itself(shell, fixtures):
    file = fixtures / "format-1" / "model.duckdb"
    model = tc.load(file)
    guesses, states, [[contexts]], [[transitions]] = shell(
        file,
        "select state, probability from next_states(['home', 'search']) limit 3",
        "select state from states order by state",
        "select count(*) from contexts",
        "select count(*) from transitions",
    )
    expected = model.predict(["home", "search"], top=3).to_dict()["predictions"]
    assert guesses == [[row["state"], pytest.approx(row["probability"])] for row in expected]
    assert ([state for (state,) in states], contexts) == (list(model.labels[1:]), model.contexts)
    assert transitions >= contexts


def test_count_writes_its_summary_as_a_table(cli, fixtures, tmp_path):
    table = tmp_path / "summary.csv"
    cli.text("count", fixtures / "shop.csv", "--max-order", 1, "-o", tmp_path / "c.duckdb", "--table", table)
    assert duckdb.read_csv(str(table)).select("max_order, fold_by, merged").fetchall() == [(1, "user", 1)]
