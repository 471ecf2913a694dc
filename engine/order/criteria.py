"""The second opinions: the classical ways to choose an order, all from the data that was counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import Links
from trailchain.engine.order.fluctuation import sharpest_drop
from trailchain.engine.order.significance import chi_square_tail

SIGNIFICANCE = 0.01
TABULATED = 1024


@dataclass(frozen=True)
class Scores:
    """What the criteria make of one order."""

    aic: float
    bic: float
    log_evidence: float
    fluctuation: float | None


@dataclass(frozen=True)
class SecondOpinions:
    """The order that each criterion chooses."""

    aic: int
    bic: int
    likelihood_ratio: int
    likelihood_ratio_on_links: int
    evidence: int
    peres_shields: int | None

    def sentence(self) -> str:
        names = ["AIC", "BIC", "likelihood ratio", "likelihood ratio on observed links", "Bayesian evidence"]
        orders = zip([*names, "Peres-Shields"], vars(self).values(), strict=True)
        return f"Second opinions on the order: {', '.join(f'{name} {k}' for name, k in orders if k is not None)}."


def second_opinions(
    log_likelihoods: Sequence[float],
    log_evidence: Sequence[float],
    fluctuations: Sequence[float],
    link_parameters: Sequence[float],
    states: int,
    steps: int,
) -> tuple[SecondOpinions, list[Scores]]:
    parameters = states * float(states + 1) ** np.arange(len(log_likelihoods))
    deviance = -2 * np.array(log_likelihoods)
    aic, bic = deviance + 2 * parameters, deviance + math.log(steps) * parameters
    opinions = SecondOpinions(
        int(np.argmin(aic)),
        int(np.argmin(bic)),
        _first_unrejected(deviance.tolist(), parameters.tolist()),
        _first_unrejected(deviance.tolist(), link_parameters),
        int(np.argmax(log_evidence)),
        sharpest_drop(fluctuations),
    )
    columns = aic.tolist(), bic.tolist(), log_evidence, [*fluctuations, None]
    return opinions, [Scores(*row) for row in zip(*columns, strict=True)]


def _first_unrejected(deviance: Sequence[float], parameters: Sequence[float]) -> int:
    """The smallest order that the likelihood-ratio test keeps against every higher one.

    The observed links can leave a higher order with no more parameters; it then counts as having one more.
    """
    return next(
        order
        for order in range(len(deviance))
        if all(
            chi_square_tail(deviance[order] - deviance[k], max(parameters[k] - parameters[order], 1)) > SIGNIFICANCE
            for k in range(order + 1, len(deviance))
        )
    )


def link_parameters(links: Links, states: int, max_order: int) -> list[float]:
    """For each order, its free parameters when histories and next steps may follow these links only."""
    choices = np.maximum(np.bincount(links.state, minlength=states + 1) - 1, 0)
    histories: Floats = np.ones(states + 1)  # by last state
    parameters = [float(states)]
    for _ in range(max_order):
        parameters.append(float((histories * choices).sum()))
        histories = sums_by(links.next, histories[links.state], states + 1)
        histories[RESET] = 1
    return parameters


def log_evidence(n: Ints, support: Ints, states: int) -> float:
    """ln P(data) when each context's distribution over the states and the reset is drawn from Dirichlet(1)."""
    return _log_rising(1, n) - _log_rising(states + 1, support)


def _log_rising(base: int, n: Ints) -> float:
    """Σ ln(base · (base + 1) ⋯ (base + n − 1))"""
    small = float(_log_rising_table(base).take(n, mode="clip").sum())
    return small + math.fsum(math.lgamma(base + size) - math.lgamma(base) for size in n[n >= TABULATED].tolist())


@lru_cache(maxsize=4)
def _log_rising_table(base: int) -> Floats:
    """For each n below TABULATED, and then 0 for all the others."""
    return np.concatenate([[0.0], np.cumsum(np.log(base + np.arange(TABULATED - 1))), [0.0]])
