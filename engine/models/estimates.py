"""How counts become probabilities: tuned smoothing, or none."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.smoothing.formula import Blend, Discount, LevelSmoothing, Smoothing, continuation_sums

Estimate = tuple[Floats, Floats]  # what each transition earns itself, and each distribution's back-off weight
_NO_DISCOUNT = Discount(0, 0, 0)


@dataclass(frozen=True)
class Estimator:
    """Turns counts into estimates. Without `smoothing` they are the raw shares, and nothing backs off."""

    smoothing: Smoothing | None

    @property
    def name(self) -> str:
        return "none" if self.smoothing is None else "tuned"

    def of_counts(self, order: int, distribution: Ints, n: Ints) -> Estimate:
        """Estimates distributions of this order, sorted and numbered without gaps, from their raw counts."""
        discount = _NO_DISCOUNT if self.smoothing is None else self.smoothing[order].top
        return discount.smooth(distribution, n, int(distribution[-1]) + 1)

    def of_level(self, tree: ContextTree, order: int, inner: Bools) -> Estimate:
        """Estimates all contexts of one order. The `inner` ones stand behind longer contexts."""
        level = tree.levels[order]
        if self.smoothing is None:
            return self.of_counts(order, level.context, level.n)
        # The contexts that begin a trail are never inner, and are smoothed alike in both parts.
        if inner.any() and (inner | tree.at_start(order)).all():
            return smooth_level(tree, order, self.smoothing, top=False)
        own, backoff = smooth_level(tree, order, self.smoothing, top=True)
        if not inner.any():
            return own, backoff
        inner_own, inner_backoff = smooth_level(tree, order, self.smoothing, top=False)
        return np.where(inner[level.context], inner_own, own), np.where(inner, inner_backoff, backoff)

    def to_json(self) -> list[dict[str, Any]] | None:
        return None if self.smoothing is None else [asdict(level) for level in self.smoothing]

    @classmethod
    def from_json(cls, levels: list[dict[str, Any]] | None) -> "Estimator":
        return cls(None if levels is None else tuple(map(_level_of, levels)))


UNSMOOTHED = Estimator(None)


def smooth_level(tree: ContextTree, order: int, smoothing: Smoothing, *, top: bool) -> Estimate:
    """Estimates one order as the `top` of a model, or else as what longer contexts back off to."""
    level, parameters = tree.levels[order], smoothing[order]
    if top:
        own, weight = parameters.top.smooth(level.context, level.n, level.contexts)
    else:
        counts = parameters.blend.count(*continuation_sums(tree, order), level.n.astype(np.float64))
        own, weight = parameters.backoff.smooth(level.context, counts, level.contexts)
    if order:
        started, padded = tree.at_start(order), tree.padded(order)
        rows = np.flatnonzero(started[level.context])
        own[rows], start_weight = parameters.start.smooth(level.context[rows], level.n[rows], level.contexts)
        weight[started] = start_weight[started]
        own[padded[level.context]], weight[padded] = 0, 1  # padding adds nothing to the parent
    return own, weight


def _level_of(saved: dict[str, dict[str, float]]) -> LevelSmoothing:
    parts = {name: {key: float(value) for key, value in dict(part).items()} for name, part in dict(saved).items()}
    start, top, backoff = (Discount(**parts[name]) for name in ("start", "top", "backoff"))
    if not (0 <= top.d <= 1 and 0 <= top.theta < np.inf and 0 <= top.b < np.inf):
        raise ValueError("its smoothing is out of range")
    return LevelSmoothing(start, top, backoff, Blend(**parts["blend"]))
