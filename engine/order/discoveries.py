"""Holds many tests to a false discovery rate."""

import numpy as np

from trailchain.engine.base.arrays import Floats


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment."""
    order = np.argsort(p_values, kind="stable")
    q = np.empty(len(order))
    q[order] = np.minimum.accumulate((p_values[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q
