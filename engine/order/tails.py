"""The two distributions that the verdict needs. Importing SciPy's would take longer than a small sweep."""

import math

import numpy as np


def student_quantile(probability: float, freedom: int) -> float:
    """The angle arctan(t / √freedom) has a density proportional to cos^(freedom − 1), integrated here on a grid."""
    edges = np.linspace(-math.pi / 2, math.pi / 2, 4001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(probability, mass / mass[-1], edges[1:]))


def chi_square_tail(statistic: float, freedom: float) -> float:
    """The chance of a larger statistic, by Wilson and Hilferty's cube-root approximation."""
    if statistic <= 0 or freedom <= 0:
        return 1.0
    variance = 2 / (9 * freedom)
    return 0.5 * math.erfc((math.cbrt(statistic / freedom) - 1 + variance) / math.sqrt(2 * variance))
