"""Holds many tests to a false discovery rate."""

from numbers import Real

import numpy as np

from trailchain.engine.base.arrays import Floats
from trailchain.engine.base.errors import TrailchainError


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment."""
    order = np.argsort(p_values, kind="stable")
    q = np.empty(len(order))
    q[order] = np.minimum.accumulate((p_values[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q


def check_rate(false_discovery_rate: object) -> None:
    if not isinstance(false_discovery_rate, Real) or not 0 < float(false_discovery_rate) < 1:
        raise TrailchainError(f"--false-discovery-rate must be between 0 and 1, not {false_discovery_rate!r}.")
