"""Held-out losses of every order: in all, by fold and by current state."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Floats, sums_by
from trailchain.engine.counts.rows import RESET
from trailchain.engine.order.significance import student_quantile
from trailchain.engine.smoothing.formula import Smoothing
from trailchain.engine.smoothing.held_out import HeldOut
from trailchain.engine.smoothing.losses import losses
from trailchain.engine.smoothing.sample import SampledRows
from trailchain.engine.trails.tally import FOLDS


@dataclass(frozen=True)
class Saving:
    """Bits a step that one order saves over another."""

    bits: float
    standard_error: float
    folds: int

    def margin(self, probability: float) -> float:
        """The half-width of the interval whose upper end is this quantile of Student's t."""
        return student_quantile(probability, self.folds - 1) * self.standard_error if self.folds > 1 else math.inf


@dataclass(frozen=True)
class Evaluation:
    """What each order's model, trained on the other folds, makes of a sample of the count table's rows."""

    smoothing: Smoothing
    rows: SampledRows
    row_bits: Floats  # [order, row], for one step
    states: int
    threshold: float  # of the sample: 1 if it has every row

    @classmethod
    def of(cls, held: HeldOut, smoothing: Smoothing) -> "Evaluation":
        return cls(smoothing, held.rows, np.stack(list(losses(held, smoothing))), held.states, held.threshold)

    @cached_property
    def bits(self) -> Floats:
        """Bits a step at each order."""
        return np.asarray(self.fold_bits.sum(axis=1) / self.fold_steps.sum())

    @property
    def folds(self) -> int:
        """The number of folds that hold any step."""
        return int(np.count_nonzero(self.fold_steps))

    @cached_property
    def fold_steps(self) -> Floats:
        return sums_by(self.rows.fold, self.rows.weight, FOLDS)

    @cached_property
    def fold_bits(self) -> Floats:
        """[order, fold]: the bits that all of a fold's steps cost."""
        return np.stack([sums_by(self.rows.fold, self.rows.weight * bits, FOLDS) for bits in self.row_bits])

    @cached_property
    def state_steps(self) -> Floats:
        """The scored steps out of each state. A sample can miss a rare state."""
        return sums_by(self.rows.current, self.rows.weight, self.states + 1)

    @cached_property
    def state_bits(self) -> Floats:
        """[order, state]: the bits that all the scored steps out of a state cost."""
        return np.stack(
            [sums_by(self.rows.current, self.rows.weight * bits, self.states + 1) for bits in self.row_bits]
        )

    @property
    def state_parts(self) -> Floats:
        """[order, state]: each state's part of the bits a step."""
        return self.state_bits / float(self.state_steps.sum())

    def saving(self, order: int, over: int, end_share: float = 0.0) -> Saving:
        """What `order` saves over the order `over`.

        With `end_share`, order 0 is told that a trail's first step is never the end, which has that share.
        """
        bits = [self.row_bits[0] + math.log2(1 - end_share) * (self.rows.current == RESET), *self.row_bits[1:]]
        saved = bits[over] - bits[order]
        steps, folds = self.fold_steps.sum(), self.folds
        mean = float(np.average(saved, weights=self.rows.weight))
        surplus = self.rows.weight * (saved - mean)
        between_folds = (np.bincount(self.rows.fold, surplus) ** 2).sum() * folds / max(folds - 1, 1)
        # Dealing identical trails round the folds hides their variance, but it is at least that of single steps.
        between_steps = (surplus * (saved - mean)).sum()
        return Saving(mean, math.sqrt(max(between_folds, between_steps)) / steps, folds)
