"""The Python interface: its keywords, errors, types and frames."""

import inspect
import json
import pydoc
import random
import subprocess
import sys
from dataclasses import fields

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import trailchain as tc
from trailchain.engine.backends.connection import Connection
from trailchain.engine.base.options import OPTIONS, ReadOptions

FUNCTIONS = [name for name in tc.__all__ if name.islower()]
TRAILS = oracle.random_trails(random.Random(0), 4, 200)


@pytest.fixture(scope="module")
def model():
    return tc.fit(TRAILS, method="fixed", order=2)


def test_every_declared_option_is_parsed():
    assert {item.name for item in fields(ReadOptions)} - {"earlier", "set_by"} == OPTIONS.keys()


@pytest.mark.parametrize(
    "function", [*(getattr(tc, name) for name in FUNCTIONS), tc.Model.score], ids=lambda f: f.__name__
)
def test_help_lists_and_explains_every_parameter(function):
    parameters = inspect.signature(function).parameters.values()
    assert [item.name for item in parameters if item.kind == item.VAR_KEYWORD] == []
    page, explained = pydoc.render_doc(function), inspect.getdoc(function)
    assert [item.name for item in parameters if item.name not in page] == []
    assert [item.name for item in parameters if item.kind == item.KEYWORD_ONLY and item.name not in explained] == []


def test_a_type_checker_knows_the_keywords_and_the_results(tmp_path):
    pytest.importorskip("mypy", reason="the `lint` extra is not installed")
    (tmp_path / "use.py").write_text(
        "import trailchain as tc\n"
        "found: tc.Sweep = tc.sweep('log.csv', gap='30m', outside=['a'])\n"
        "scored: tc.Score = tc.fit('log.csv', method='tree', min_gain=2).score('log.csv', state='page')\n"
        "tc.sweep('log.csv', gapp='30m')\n"
        "tc.count('log.csv', min_length='2')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    errors = [
        line for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines() if "error:" in line
    ]
    assert [line.split(":")[1] for line in errors] == ["4", "5"], errors


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_ordr": 2}, "Unknown option `max_ordr` for sweep(). Did you mean `max_order`"),
        ({"tag": "page"}, "Unknown option `tag`"),
        ({"max_order": 99}, "`max_order` must be"),
        ({"min_length": 0}, "`min_length` must be"),
        ({"threads": 0}, "`threads` must be"),
        ({"gap": 30}, "`gap` takes text"),
        ({"state": "--gap"}, "`state` '--gap' is neither"),
    ],
)
def test_an_error_names_the_keyword(fixtures, options, words):
    with pytest.raises(tc.TrailchainError) as error:
        tc.sweep(fixtures / "shop.csv", **options)
    assert words in str(error.value)


def test_numpy_numbers_and_long_durations_are_ordinary_values(fixtures):
    assert tc.attribute([[1, 2, 3], [2, 1], [1, 3]], np.int64(3), order=np.int64(1)).conversions == 2
    assert tc.count([[1, 2, 3]], outside=np.array([2.0])).account.trails == 2
    assert json.dumps(tc.fit(TRAILS, max_order=np.int64(1), drop_self_loops=np.True_).simulate(np.int64(2)).to_dict())
    slow, quick = (tc.count(fixtures / "shop.csv", gap=gap, session="none") for gap in ("1800000ms", "30m"))
    assert (slow.account, slow.plan.differences(quick.plan)) == (quick.account, {})


@pytest.mark.parametrize("kind", [list, pd.Series, pd.DataFrame, pl.DataFrame, pa.table])
def test_predict_many_is_predict_for_each_history(model, kind):
    histories = [[], ["s0"], ["s1", "s2"], ["s3", "s1", "s2"], ["new", "s1"], ["s0"]]
    given = kind(histories) if kind in (list, pd.Series) else kind({"id": range(6), "history": histories})
    for mid_trail in (False, True):
        found = model.predict_many(given, top=3, mid_trail=mid_trail)
        assert found.reset_index()[
            ["index", "rank", "state", "probability", "count", "support"]
        ].to_numpy().tolist() == [
            [row, rank, item.state, item.probability, item.count, prediction.support]
            for row, history in enumerate(histories)
            for prediction in [model.predict(history, top=3, mid_trail=mid_trail)]
            for rank, item in enumerate(prediction.predictions, 1)
        ]


def test_predict_many_keeps_the_callers_index_and_columns(model):
    frame = pd.DataFrame({"state": ["CA", "NY"], "so_far": [["s0"], ["s1"]]}, index=["x", "x"])
    found = model.predict_many(frame, column="so_far", top=2)
    assert (list(found.index), found["input_state"].tolist()) == (["x"] * 4, ["CA", "CA", "NY", "NY"])
    assert len(model.predict_many(tc.trails(TRAILS).to_pandas(), top=1)) == len(TRAILS)
    assert model.predict_many([]).empty
    with pytest.raises(tc.TrailchainError, match="with `column`"):
        model.predict_many(frame)
    with pytest.raises(tc.TrailchainError, match="not a string"):
        model.predict_many(["s0", "s1"])


def test_transition_matrices_are_labelled(model):
    steps = oracle.by_context(TRAILS, 1)
    counts, raw = tc.count(TRAILS), tc.fit(TRAILS, method="fixed", order=2, smoothing="none")
    for (state,), after in steps.items():
        wanted = {following or "(end)": n for following, n in after.items()}
        assert counts.transition_matrix(counts=True).loc[state or "(start)"][lambda n: n > 0].to_dict() == wanted
        for matrix in (counts.transition_matrix(), raw.transition_matrix()):
            assert (matrix.loc[state or "(start)", list(wanted)] * after.total()).to_dict() == pytest.approx(wanted)
    sparse = tc.fit(oracle.random_trails(random.Random(1), 30, 60), method="fixed", order=2)
    for state, row in sparse.transition_matrix().iloc[1:].iterrows():
        predictions = sparse.predict([state], top=99, mid_trail=True).predictions
        assert row.to_dict() == {item.state or "(end)": item.probability for item in predictions}
    assert list(tc.count([["(end)"]]).transition_matrix().columns) == ["(end)", '"(end)"']


@pytest.mark.parametrize("order", [0, 1, 3])
def test_counts_and_trails_as_frames(order):
    frame = tc.count(TRAILS).to_pandas(order)
    assert {(tuple(row.history), row.next): row.n for row in frame.itertuples()} == oracle.steps(TRAILS, order)
    assert frame.groupby(frame["history"].map(str))["probability"].sum().to_numpy() == pytest.approx(1)
    assert tc.trails(TRAILS).to_pandas()["states"].tolist() == TRAILS


def test_every_table_has_a_name_of_its_own(fixtures, model):
    log = fixtures / "shop.csv"
    methods = [{"budget": 9}, {}, {"gamma": 0.1}, {"order": 1, "distributions": 3}]
    results = [
        tc.fit(log, method=name, **own)
        for name, own in zip(["budget", "tree", "clone", "compress"], methods, strict=True)
    ]
    results += [tc.sweep(log), tc.sweep(log, holdout=False), tc.attribute(log, "purchase"), tc.segment(log)]
    results += [tc.compare(log, by="page = 'home'"), tc.mine(model, log=TRAILS), model.score(TRAILS, per_trail=True)]
    results += [model.predict(), model.states(), model.simulate(3), tc.sql(log, "from states"), tc.report(log)]
    for result in [*results, *results[-1].charts.values()]:
        shown = [part for part in result.parts() if isinstance(part, tc.Table)]
        again = isinstance(result, tc.Attribution)  # it shows its states twice
        assert (len(result.tables()), all(result.tables())) == (len(shown) - again, True), type(result)
        assert all(result.to_pandas(name).equals(result.to_pandas(place)) for place, name in enumerate(result.tables()))
    assert tc.fit(log).to_pandas()["order"].tolist() == [2]
    with pytest.raises(tc.TrailchainError, match="This result has 'states', 'chances', 'histories'"):
        results[6].to_pandas("channels")


def test_predict_opens_no_database_for_rules_or_outside_states(tmp_path, monkeypatch):
    (tmp_path / "map.csv").write_text("pattern,group\n0$,zero\n1$,one\n.,rest\n")
    model = tc.fit(TRAILS, map=tmp_path / "map.csv", outside="one", method="fixed", order=2)
    monkeypatch.setattr(Connection, "__init__", None)
    assert model.predict(["s0", "never seen 1", "s2", "nor 0"]).context == ["rest", "zero"]


def test_the_version_is_shown_and_options_are_grouped(cli):
    assert cli.text("--version") == f"trailchain {tc.__version__}\n"
    text = cli.text("sweep", "--help")
    assert text.index("Columns:") < text.index("--user") < text.index("Shaping trails:") < text.index("--gap")
