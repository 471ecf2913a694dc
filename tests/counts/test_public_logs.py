import pytest

import trailchain as tc


@pytest.mark.parametrize("name", ["msnbc990928.seq.gz", "wikispeedia.ngram.gz", "us_flights.ngram.gz"])
def test_sweep_equals_the_independent_figures(cli, data, expected, name):
    wanted = expected[name]
    top = len(wanted["orders"]) - 1
    sweep = cli.json("sweep", data / name, "--format", "trails", "--max-order", top, "--no-holdout")
    for key in ("trails", "events", "states"):
        assert sweep["input"][key] == wanted[key]
    for row, wanted_row in zip(sweep["orders"], wanted["orders"], strict=True):
        assert {key: row[key] for key in wanted_row} == pytest.approx(wanted_row, rel=1e-10, abs=1e-8)


def test_msnbc_states_take_their_names_from_the_legend(data):
    counts = tc.count(data / "msnbc990928.seq.gz", format="trails", max_order=0)
    rows = counts.rows()
    visits = {label: rows.n[rows.next == state].sum() for state, label in enumerate(counts.labels) if state}
    assert max(visits, key=visits.get) == "frontpage"
