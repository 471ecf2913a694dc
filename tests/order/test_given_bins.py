import json
from dataclasses import asdict

import numpy as np
import pytest

from trailchain.engine.order.given_bins import MISSING, OTHER, Bins, carried_for, dwell_of

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "floats": np.append(RANDOM.lognormal(size=500), [np.nan, np.inf]),
    "masked": np.ma.masked_less(RANDOM.integers(100, size=500), 5),
    "numbers as text": np.array([*map(str, RANDOM.integers(100, size=500)), "n/a", "n/a", "", None], object),
    "mostly zero": np.append(np.zeros(900), RANDOM.lognormal(size=100)),
    "few numbers": RANDOM.integers(3, size=50),
    "flags": np.ma.masked_array([True, True, False, False, True], [0, 0, 0, 0, 1]),
    "many texts": np.array([f"v{n}" for n in RANDOM.zipf(1.2, 2000)], object),
    "nulls": np.array([None, None], object),
    "nothing": np.zeros(0),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_saved_bins_place_one_value_as_they_place_many(name):
    values = COLUMNS[name]
    bins = Bins.from_dict(json.loads(json.dumps(asdict(Bins.of("x", values)), allow_nan=False)))
    assert bins == Bins.of("x", values)
    assert bins.bins_of(values).tolist() == [bins.bin_of(value) for value in values.tolist()]
    assert len(set(bins.labels)) == len(bins) <= 40
    assert (bins.bin_of(None), bins.bin_of(""), bins.bin_of("never seen")) == (MISSING, MISSING, OTHER)


def test_numbers_get_ranges_of_about_equal_shares_whether_or_not_they_are_text():
    numbers = RANDOM.lognormal(3, 1, 4000).round(2)
    bins = Bins.of("price", numbers)
    assert bins == Bins.of("price", [str(number) for number in numbers])
    assert np.bincount(bins.bins_of(numbers))[bins.first_range :] == pytest.approx([500] * 8, rel=0.5)


def test_a_value_that_fills_most_of_a_column_is_parted_from_the_rest():
    values = COLUMNS["mostly zero"]
    bins = Bins.of("x", values).bins_of(values)
    assert set(bins[:900]).isdisjoint(bins[900:])


def test_dwell_looks_back_and_never_across_trails():
    dwell = dwell_of(np.array([0, 4, 5, 100, 160]) * 10**6, np.array([0, 3]))
    np.testing.assert_array_equal(dwell, [np.nan, 4, 1, np.nan, 60])
    assert carried_for(["dwell", "device", "time"]) == ("time", "device")
    assert Bins("dwell", (), (10.0, 600.0)).labels[2:] == ["under 10 s", "10 s to 10 min", "10 min or more"]
