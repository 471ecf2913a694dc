"""Finds the smoothing parameters with the least held-out loss, by damped Gauss-Newton steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.counts.counts import Counts
from trailchain.engine.smoothing.formula import Blend, Discount, LevelSmoothing, Smoothing
from trailchain.engine.smoothing.held_out import HeldOut, hold_out
from trailchain.engine.smoothing.losses import Mixture, Rung, climb

TUNED_ROWS = 100_000
MOST_STEPS = 40
LONGEST_STEP = 2.0
ENOUGH = 2e-5  # nats a step: a smaller improvement ends the search
ROUNDING = 1e-5  # the curvature is summed in single precision, so it is singular without this share more
PULL = 0.02  # toward the first guess, which settles the parameters that the data says nothing about

# A level's parameters are (d, θ, b) for each part, then the blend. Shares move as logits, the others as logarithms.
START, TOP, BACKOFF = np.arange(3), np.arange(3, 6), np.arange(6, 11)
IS_SHARE = np.array([True, False, False] * 3 + [True, True])
FIRST_GUESS = np.array([0.0, 0.0, 0.0] * 3 + [0.0, -2.0])


def tune(counts: Counts, *, every_order: bool = False) -> Smoothing:
    """The parameters for a model of the counts' top order, or with `every_order` for all orders together."""
    return tune_on(hold_out(counts, TUNED_ROWS), every_order=every_order)


def tune_on(held: HeldOut, *, every_order: bool) -> Smoothing:
    known: list[Floats] = [level.astype(np.float64) for level in held.known]
    held = replace(held, known=known, weight=held.weight / held.threshold)
    # The matrices are small, and on a busy machine BLAS threads spend seconds waiting for each other.
    with threadpool_limits(1, "blas"):
        return _descend(held, every_order)


def _descend(held: HeldOut, every_order: bool) -> Smoothing:
    point = _Point(held, np.tile(FIRST_GUESS, (len(held.known), 1)), every_order)
    enough = ENOUGH * held.weight.sum()
    damping = PULL
    for _ in range(MOST_STEPS):
        gradient, curvature = point.derivatives()
        while True:
            step = _step(gradient, curvature, damping)
            trial = _Point(held, point.position + step.reshape(point.position.shape), every_order)
            if trial.loss < point.loss or not -gradient @ step > enough:
                break
            damping = max(damping * 8, float(-gradient @ step / (step @ step)))
        if not trial.loss < point.loss - enough:
            return min(point, trial, key=lambda candidate: candidate.loss).smoothing
        point, damping = trial, damping / 4
    return point.smoothing


def _step(gradient: Floats, curvature: Floats, damping: float) -> Floats:
    """The Newton step, with further damping for each parameter that it would move too far."""
    dampings = damping + ROUNDING * np.diag(curvature)
    while True:
        step = np.linalg.solve(curvature + np.diag(dampings), -gradient)
        far = np.abs(step) > LONGEST_STEP
        if not far.any():
            return step
        dampings[far] *= 3


@dataclass(frozen=True)
class _Term:
    """Rows whose probability is final for `orders` of the orders being tuned."""

    order: int
    mixture: Mixture
    first: int  # the row that the mixture starts at
    rows: slice
    parameters: Ints
    orders: int

    @property
    def within(self) -> slice:
        return slice(self.rows.start - self.first, self.rows.stop - self.first)


class _Point:
    def __init__(self, held: HeldOut, position: Floats, every_order: bool) -> None:
        self.held, self.position = held, position
        values = np.where(IS_SHARE, 1 / (1 + np.exp(-position)), np.exp(position))
        self.stretch = np.where(IS_SHARE, values * (1 - values), values).ravel()
        self.smoothing = tuple(
            LevelSmoothing(Discount(*v[:3]), Discount(*v[3:6]), Discount(*v[6:9]), Blend(*v[9:]))
            for v in values.tolist()
        )
        self.rungs = list(climb(held, self.smoothing))
        self.terms = [term for term in _terms(self.rungs, every_order) if term.rows.start < term.rows.stop]
        self.loss = PULL / 2 * float(((position - FIRST_GUESS) ** 2).sum()) - sum(
            term.orders * float((held.weight[term.rows] * np.log(term.mixture.p[term.within])).sum())
            for term in self.terms
        )

    def derivatives(self) -> tuple[Floats, Floats]:
        """The loss's gradient, and the sum of its rows' outer products, which stands in for the Hessian."""
        size, width = self.position.size, len(BACKOFF)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        scale = np.sqrt(self.held.weight).astype(np.float32)
        below = np.empty((width * len(self.rungs), len(scale)), np.float32)  # slopes by the lower levels' parameters
        places = np.arange(size).reshape(self.position.shape)
        for order, rung in enumerate(self.rungs):
            depth = width * order
            lower = places[:order, BACKOFF].ravel()
            below[depth : depth + width, : rung.inner] = self._slopes(rung.backoff, places[order, BACKOFF])
            for term in (term for term in self.terms if term.order == order):
                own = places[order, term.parameters]
                slopes = np.empty((depth + len(own), term.rows.stop - term.rows.start), np.float32)
                carried = term.mixture.carried()[term.within].astype(np.float32)
                np.multiply(below[:depth, term.rows], carried, out=slopes[:depth])
                if term.mixture is rung.backoff:
                    slopes[depth:] = below[depth : depth + width, term.rows]
                else:
                    slopes[depth:] = self._slopes(term.mixture, own)
                slopes *= scale[term.rows]
                used = np.concatenate([lower, own])
                gradient[used] -= term.orders * np.einsum("pr,r->p", slopes, scale[term.rows])
                curvature[np.ix_(used, used)] += term.orders * (slopes @ slopes.T)
            below[:depth, : rung.inner] *= rung.backoff.carried().astype(np.float32)
        return gradient + PULL * (self.position - FIRST_GUESS).ravel(), curvature + PULL * np.eye(size)

    def _slopes(self, mixture: Mixture, places: Ints) -> Floats:
        return mixture.slopes() * self.stretch[places, None]


def _terms(rungs: list[Rung], every_order: bool) -> Iterator[_Term]:
    for order, rung in enumerate(rungs):
        higher = len(rungs) - 1 - order
        yield _Term(order, rung.start, rung.inner, slice(rung.inner, rung.known), START, 1 + higher * every_order)
        if every_order or not higher:
            yield _Term(order, rung.top, 0, slice(0, rung.inner), TOP, 1)
        if higher:
            unknown_above = slice(rungs[order + 1].known, rung.inner)
            yield _Term(order, rung.backoff, 0, unknown_above, BACKOFF, higher if every_order else 1)
