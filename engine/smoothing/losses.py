"""The probability that each order, trained on the other folds, gives to held-out rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats
from trailchain.engine.smoothing.formula import Blend, Discount, Smoothing, uniform
from trailchain.engine.smoothing.held_out import HeldOut, Known


class Interpolation:
    """The formula on some `rows` of one order: on their raw counts or, with a blend, their continuation counts."""

    def __init__(
        self, known: Floats, shorter: Floats, rows: slice, discount: Discount, blend: Blend | None = None
    ) -> None:
        known, shorter = known[:, rows], shorter[rows]
        self.known, self.shorter, self.rows, self.blend = known, shorter, rows, blend
        c, n = known[Known.C], known[Known.N]
        if blend:
            c = blend.count(known[Known.C_CONTEXTS], known[Known.C_ROOTS], c)
            n = blend.count(known[Known.N_CONTEXTS], known[Known.N_ROOTS], n)
        own, self.weight, self.denominator = discount.split(c, n, known[Known.T])
        self.p = own + self.weight * shorter

    def slopes(self) -> Floats:
        """The derivatives of ln p by d, θ and b, and by the blend's two weights if there is one."""
        known, t, gap = self.known, self.known[Known.T], self.shorter - self.p
        slopes = [t * self.shorter - (known[Known.C] > 0), gap, t * gap]
        if self.blend:
            base = known[Known.C_CONTEXTS] - self.p * known[Known.N_CONTEXTS]
            slopes.append(known[Known.C_ROOTS] - self.p * known[Known.N_ROOTS] - base)
            slopes.append(known[Known.C] - self.p * known[Known.N] - base)
        return np.asarray(np.stack(slopes) / (self.denominator * self.p))

    def carried(self) -> Floats:
        """The share of p that comes from the shorter context, which is the derivative of ln p by its logarithm."""
        return self.weight * self.shorter / self.p


class InterpolatedLevel(NamedTuple):
    """One order in each of its parts. `top` and `backoff` cover its inner rows, and `start` the others."""

    start: Interpolation
    top: Interpolation
    backoff: Interpolation


def interpolate(held: HeldOut, smoothing: Smoothing) -> Iterator[InterpolatedLevel]:
    """Each order from 0, built on the one before it."""
    shorter: Floats = np.full(len(held.origin), uniform(held.states))
    for known, inner, level in zip(held.known, held.inner, smoothing, strict=True):
        known = known.astype(np.float64, copy=False)
        start = Interpolation(known, shorter, slice(inner, known.shape[1]), level.start)
        top = Interpolation(known, shorter, slice(0, inner), level.top)
        backoff = Interpolation(known, shorter, slice(0, inner), level.backoff, level.blend)
        yield InterpolatedLevel(start, top, backoff)
        shorter = backoff.p


def losses(held: HeldOut, smoothing: Smoothing) -> Iterator[Floats]:
    """For each order from 0, the bits that one step of each row costs."""
    p = np.empty(len(held.origin))
    for start, top, backoff in interpolate(held, smoothing):
        p[top.rows], p[start.rows] = top.p, start.p
        yield -np.log2(p)
        p[backoff.rows] = backoff.p
