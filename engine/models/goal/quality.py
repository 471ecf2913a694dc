"""How well chances foretold which trails reach a goal."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, sums_by

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class GoalScore:
    """Over the `steps`: every event before its trail's first goal. `auc` is None if all of them ended alike.

    `calibration_error` is the mean gap between the chance and the rate that followed, in ten bins of equal width.
    """

    steps: int
    bits: float | None
    auc: float | None
    calibration_error: float | None

    @classmethod
    def of(cls, chance: Floats, reached: Bools, weight: Ints) -> "GoalScore":
        """Each argument has an item for each step."""
        steps = int(weight.sum())
        if not steps:
            return cls(0, None, None, None)
        bits = -float(weight @ np.log2(np.where(reached, chance, 1 - chance))) / steps
        bins = np.minimum((chance * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
        error = float(np.abs(sums_by(bins, weight * (chance - reached))).sum()) / steps
        _, rank = np.unique(chance.round(12), return_inverse=True)
        hits, misses = sums_by(rank, weight * reached), sums_by(rank, weight * ~reached)
        pairs = hits.sum() * misses.sum()
        return cls(steps, bits, float(hits @ (np.cumsum(misses) - misses / 2) / pairs) if pairs else None, error)
