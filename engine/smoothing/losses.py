"""The probability that each order, trained on the other folds, gives to held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Floats
from trailchain.engine.smoothing.formula import Blend, Discount, Smoothing, uniform
from trailchain.engine.smoothing.held_out import HeldOut, Known


class Mixture:
    """One context's counts mixed with the shorter context's probability. With a blend, its continuation counts."""

    def __init__(self, known: Floats, shorter: Floats, discount: Discount, blend: Blend | None = None) -> None:
        self.known, self.shorter, self.discount, self.blend = known, shorter, discount, blend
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


@dataclass(frozen=True)
class Rung:
    """One order. `top` and `backoff` cover the first `inner` rows, and `start` those from there to `known`."""

    inner: int
    known: int
    start: Mixture
    top: Mixture
    backoff: Mixture


def climb(held: HeldOut, smoothing: Smoothing) -> Iterator[Rung]:
    shorter: Floats = np.full(len(held.reach), uniform(held.states))
    for order, (known, level) in enumerate(zip(held.known, smoothing, strict=True)):
        known = known.astype(np.float64, copy=False)
        inner, end = held.reaching(2 * order + 1), known.shape[1]
        start = Mixture(known[:, inner:], shorter[inner:end], level.start)
        top = Mixture(known[:, :inner], shorter[:inner], level.top)
        backoff = Mixture(known[:, :inner], shorter[:inner], level.backoff, level.blend)
        yield Rung(inner, end, start, top, backoff)
        shorter = backoff.p


def losses(held: HeldOut, smoothing: Smoothing) -> Iterator[Floats]:
    """For each order from 0, the bits that one step of each row costs."""
    p = np.empty(len(held.reach))
    for rung in climb(held, smoothing):
        p[: rung.inner], p[rung.inner : rung.known] = rung.top.p, rung.start.p
        yield -np.log2(p)
        p[: rung.inner] = rung.backoff.p
