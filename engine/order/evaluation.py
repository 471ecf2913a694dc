"""Held-out losses of every order: in all, by fold and by current state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.counts.rows import FOLDS, RESET
from trailchain.engine.order.guesses import Favourites, hits
from trailchain.engine.order.significance import student_quantile
from trailchain.engine.smoothing.formula import Smoothing
from trailchain.engine.smoothing.held_out import HeldOut
from trailchain.engine.smoothing.losses import losses
from trailchain.engine.smoothing.tuner import tune_on

TUNED_ROWS = 20_000


@dataclass(frozen=True)
class Saving:
    """Bits a step that one order saves over another."""

    bits: float
    standard_error: float
    folds: int

    def margin(self, probability: float) -> float:
        return student_quantile(probability, self.folds - 1) * self.standard_error if self.folds > 1 else math.inf


@dataclass(frozen=True)
class Evaluation:
    """The scored rows of the count table. If `sampled`, they are a weighted sample of it."""

    smoothing: Smoothing  # tuned for all orders together
    accuracy: tuple[float, ...]
    row_bits: Floats  # [order, row], for one step
    weight: Floats  # the steps that each row stands for
    current: Ints
    fold: Ints
    states: int
    sampled: bool

    @classmethod
    def of(cls, held: HeldOut, favourites: Sequence[Favourites]) -> "Evaluation":
        smoothing = tune_on(held.sample(TUNED_ROWS), every_order=True)
        accuracy = tuple(float(np.average(hit, weights=held.weight)) for hit in hits(held, favourites, smoothing))
        bits = np.stack(list(losses(held, smoothing)))
        return cls(smoothing, accuracy, bits, held.weight, held.current, held.fold, held.states, held.threshold > 1)

    @cached_property
    def bits(self) -> Floats:
        """Bits a step at each order."""
        return np.asarray(self.fold_bits.sum(axis=1) / self.fold_steps.sum())

    @property
    def folds(self) -> int:
        """Those that hold any step."""
        return int(np.count_nonzero(self.fold_steps))

    @cached_property
    def fold_steps(self) -> Floats:
        return np.asarray(np.bincount(self.fold, self.weight, FOLDS), np.float64)

    @cached_property
    def fold_bits(self) -> Floats:
        """[order, fold]: the bits that all of a fold's steps cost."""
        return np.stack([np.bincount(self.fold, self.weight * bits, FOLDS) for bits in self.row_bits])

    @cached_property
    def state_steps(self) -> Floats:
        """The scored steps out of each state. A sample can miss a rare state."""
        return np.asarray(np.bincount(self.current, self.weight, self.states + 1), np.float64)

    @cached_property
    def state_bits(self) -> Floats:
        """[order, state]: the bits that all the scored steps out of a state cost."""
        return np.stack([np.bincount(self.current, self.weight * bits, self.states + 1) for bits in self.row_bits])

    def saving(self, order: int, over: int, end_share: float = 0.0) -> Saving:
        """With `end_share`, order 0 is told that a trail's first step is never the end, which has that share."""
        saved = self.row_bits[over] - self.row_bits[order]
        saved += math.log2(1 - end_share) * ((over == 0) - (order == 0)) * (self.current == RESET)
        steps, folds = self.fold_steps.sum(), self.folds
        mean = float(np.average(saved, weights=self.weight))
        surplus = self.weight * (saved - mean)
        between_folds = (np.bincount(self.fold, surplus) ** 2).sum() * folds / max(folds - 1, 1)
        # Dealing identical trails round the folds hides their variance, but it is at least that of single steps.
        between_steps = (surplus * (saved - mean)).sum()
        return Saving(mean, math.sqrt(max(between_folds, between_steps)) / steps, folds)
