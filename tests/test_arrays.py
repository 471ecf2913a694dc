import numpy as np
import pytest

from trailchain.engine.base.arrays import group, sort_order


@pytest.mark.parametrize("bits", [(0,), (1, 1), (20, 20, 13), (20, 20, 14), (62,), (3, 62, 0, 40), (8,) * 17])
def test_sorting_and_grouping_equal_numpys(bits):
    rng = np.random.default_rng(len(bits))
    columns = [rng.choice(rng.integers(0, 2**width, 6), 1000) for width in bits]
    assert sort_order(columns).tolist() == np.lexsort(columns[::-1]).tolist()
    _, first, inverse = np.unique(np.stack(columns), axis=1, return_index=True, return_inverse=True)
    groups = group(*columns)
    assert (groups.first_row.tolist(), groups.of_row.tolist()) == (first.tolist(), inverse.ravel().tolist())
