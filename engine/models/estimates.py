"""How counts become probabilities: tuned smoothing, or none."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints
from trailchain.engine.counts.tree import ContextTree
from trailchain.engine.smoothing.formula import Blend, Discount, LevelSmoothing, Smoothing
from trailchain.engine.smoothing.levels import at_start, smooth_level

Estimate = tuple[Floats, Floats]  # what each transition earns itself, and each distribution's back-off weight
_NO_DISCOUNT = Discount(0, 0, 0)


@dataclass(frozen=True)
class Estimator:
    smoothing: Smoothing | None

    @property
    def name(self) -> str:
        return "none" if self.smoothing is None else "tuned"

    def of_counts(self, order: int, distribution: Ints, n: Ints) -> Estimate:
        """From the raw counts of distributions that stand at this order, sorted and numbered without gaps."""
        discount = _NO_DISCOUNT if self.smoothing is None else self.smoothing[order].top
        return discount.smooth(distribution, n, int(distribution[-1]) + 1)

    def of_level(self, tree: ContextTree, order: int, inner: Bools) -> Estimate:
        """For all contexts of one order. The `inner` ones stand behind longer contexts."""
        level = tree.levels[order]
        if self.smoothing is None:
            return self.of_counts(order, level.context, level.n)
        # The contexts that begin a trail are never inner, and are smoothed alike in both parts.
        if inner.any() and (inner | at_start(tree, order)).all():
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


def _level_of(saved: dict[str, dict[str, float]]) -> LevelSmoothing:
    parts = {name: {key: float(value) for key, value in dict(part).items()} for name, part in dict(saved).items()}
    start, top, backoff = (Discount(**parts[name]) for name in ("start", "top", "backoff"))
    if not (0 <= top.d <= 1 and 0 <= top.theta < np.inf and 0 <= top.b < np.inf):
        raise ValueError("its smoothing is out of range")
    return LevelSmoothing(start, top, backoff, Blend(**parts["blend"]))
