"""Tables, files and threads have one owner each: nothing is left behind, and --threads holds."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
import pandas as pd
import pytest

import trailchain as tc
from trailchain.engine.backends.connection import Connection

CATALOG = """
    select table_name from duckdb_tables() union all select view_name from duckdb_views() where not internal
    union all select type_name from duckdb_types() where not internal order by 1
"""


def test_analyses_leave_nothing_behind(fixtures):
    trails = tc.trails(fixtures / "shop.csv", tag="device", top_states=6)
    counts = tc.count(trails, max_order=3)
    before = trails.db.execute(CATALOG)
    results = [tc.sweep(trails) for _ in range(3)]
    results += [
        tc.sweep(counts, max_order=2, top_states=3),
        tc.fit(counts),
        tc.fit(trails).score(trails, per_trail=True),
    ]
    results += [tc.attribute(trails, "purchase"), tc.compare(trails), tc.segment(trails), tc.report(trails)]
    results += [tc.sql(trails, "from events"), trails.to_pandas(), counts.to_pandas(1), counts.transition_matrix()]
    with pytest.raises(tc.TrailchainError):
        tc.attribute(trails, "nowhere")
    gc.collect()
    assert trails.db.execute(CATALOG) == before


def test_a_with_block_frees_the_files_and_spares_what_was_made(fixtures):
    with tc.trails(fixtures / "shop.csv") as trails:
        folder, counts, kinds = Path(trails.db.connection.folder), tc.count(trails), tc.segment(trails)
    with pytest.raises(tc.TrailchainError, match="closed"):
        tc.sweep(trails)
    with counts:
        assert (tc.sweep(counts).verdict.order, folder.exists()) == (2, True)
    assert not folder.exists()
    assert len(kinds.users()) == pd.read_csv(fixtures / "shop.csv")["user_id"].nunique()


def test_threads_may_share_trails(fixtures):
    trails = tc.trails(fixtures / "shop.csv")
    with ThreadPoolExecutor(4) as pool:
        assert {sweep.verdict.order for sweep in pool.map(tc.sweep, [trails] * 8)} == {2}


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def test_trails_and_counts_are_pickled_whole(fixtures):
    trails = tc.trails(fixtures / "shop.csv", gap="2m", carry="device")
    assert copied(trails).to_pandas("events").equals(trails.to_pandas("events"))
    counts = tc.count(trails)
    assert oracle.labelled(copied(copied(counts)), with_folds=True) == oracle.labelled(counts, with_folds=True)


def test_models_and_results_are_pickled_whole(fixtures, tmp_path):
    log = fixtures / "shop.csv"
    (tmp_path / "map.csv").write_text("glob,group\nc*,c\npurchase,purchase\nhome,home\n*,rest\n")
    model = tc.fit(log, map=tmp_path / "map.csv")
    results = [model.predict(["home"]), model, model.score(log, per_trail=True), model.states(), model.simulate(9)]
    results += [tc.mine(model), tc.sweep(log), tc.compare(log, by="device"), tc.sql(log, "from states")]
    results += [credit := tc.attribute(log, "purchase"), kinds := tc.segment(log), tc.report(log)]
    assert [copied(result).to_dict() for result in results] == [result.to_dict() for result in results]
    assert copied(model).predict(["cart", "new"]) == model.predict(["cart", "new"])
    assert copied(credit).after(["cart"]) == credit.after(["cart"])
    assert copied(kinds).users().equals(kinds.users())


FORKING = """
import gc, os, sys, duckdb, trailchain as tc
columns = "range // 9 as user_id, range as step, hash(range) % 50 as page, hash(range + 1) as noise"
log = duckdb.sql(f"select {columns} from range(3000000)")
trails = tc.trails(log, memory_limit="150MB", carry="noise", threads=1)
assert trails.db.execute("select count(*) from duckdb_temporary_files()") != [(0,)], "nothing spilled"
before = trails.db.execute(total := f"select sum(hash(states, each_carried_1)) from {trails.relation}")
if not (child := os.fork()):
    try:
        tc.count(trails)
    except tc.TrailchainError as error:
        print(error, flush=True)
    del trails
    gc.collect()
    os._exit(0)
os.waitpid(child, 0)
assert trails.db.execute(total) == before
"""


def test_a_fork_gets_a_clear_error_and_the_parent_keeps_its_spilled_data():
    run = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=300)
    assert (run.returncode, "this is a fork" in run.stdout) == (0, True), run.stderr


def test_trails_can_be_handed_to_another_process(fixtures):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(tc.sweep, [tc.trails(fixtures / "shop.csv")]).verdict.order == 2


@pytest.fixture
def parallel(monkeypatch):
    """What ran on more than one thread: Python's pools, and DuckDB at each statement."""
    found, start, running = set(), threading.Thread.start, Connection.running

    def watched_start(thread):
        found.update(["python"] * thread.name.startswith("ThreadPoolExecutor"))
        start(thread)

    def watched_running(connection, sql):
        [(threads,)] = connection.duck.cursor().execute("select current_setting('threads')").fetchall()
        found.update(["duckdb"] * (threads > 1 and not sql.startswith("set threads")))
        return running(connection, sql)

    monkeypatch.setattr(threading.Thread, "start", watched_start)
    monkeypatch.setattr(Connection, "running", watched_running)
    return found


def test_one_thread_is_one_thread_on_the_command_line(cli, fixtures, tmp_path, parallel):
    log, model = fixtures / "shop.csv", tmp_path / "model.duckdb"
    for arguments in [
        ["fit", log, "-o", model, "--table", tmp_path / "fit.csv"],
        ["score", model, log],
        ["predict", model],
        ["states", model],
        ["export", model, "-o", tmp_path / "sql"],
        ["sql", model, "from states"],
        ["report", log, "--goal", "purchase", "-o", tmp_path / "report.html"],
        ["segment", log, "-o", tmp_path / "users.csv"],
    ]:
        cli.text(*arguments, "--threads", 1)
        assert parallel == set(), arguments


def test_what_is_made_with_one_thread_keeps_to_it(fixtures, tmp_path, parallel):
    trails = tc.trails(fixtures / "shop.csv", threads=1)
    tc.fit(tc.count(trails)).save(tmp_path / "model.duckdb")
    tc.load(tmp_path / "model.duckdb", threads=1).score(fixtures / "shop.csv")
    assert parallel == set()
    tc.attribute(trails, "purchase", threads=2)
    assert parallel == {"python", "duckdb"}


def test_a_copy_and_its_original_are_closed_separately(fixtures):
    with tc.count(fixtures / "shop.csv") as counts:
        with counts.at_order(5):
            copy = tc.count(counts)
        assert counts.to_pandas(0)["n"].sum() == counts.steps
    assert tc.sweep(copy).verdict.order == 2
