"""Trains a network on some users, and keeps it only if it surely wins on others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, group, sums_by
from trailchain.engine.fitters.learning.descent import GRAIN, Lesson, stored, train
from trailchain.engine.fitters.learning.exercises import Exercise
from trailchain.engine.models.adaptive.given import without_column
from trailchain.engine.models.adaptive.network import Network
from trailchain.engine.order.significance import student_quantile

UNITS, FEW_UNITS = 14, 6  # rectified ones, with many steps and with more than a few
MANY_STEPS, FEW_STEPS = 30_000, 4000
CONFIDENCE = 0.9995
# A few new users must not lose TOLERANCE of the loss by bad luck either, so a small log needs a wider margin.
SAFETY, TOLERANCE = 1.7, 0.003
NEGLIGIBLE = 0.001  # a smaller share of the loss is not worth a model that cannot be exported
SHRINKAGES = (0.25, 0.5, 0.75, 1.0)


class Trial(NamedTuple):
    """A network, its f for the lessons that checked it, and the nats that it saved at each of their steps."""

    network: Network
    shrinkage: float
    f: dict[int, Floats]
    saving: Floats


class Outcome(NamedTuple):
    """A network, if it won, and the share of the loss that it saved on other users."""

    network: Network | None
    gain: float


def learn(exercises: Sequence[Exercise], number: int, small: bool) -> Outcome:
    """Trains one network and checks it on other users. If it wins, later networks start from its f."""
    lessons, sides = [e.lessons[number] for e in exercises], [e.side for e in exercises]
    if len(set(sides)) < 2:
        return Outcome(None, 0)
    steps = sum(len(lesson.rest) for lesson in lessons)
    units = UNITS if steps > MANY_STEPS and not number else FEW_UNITS if steps > FEW_STEPS else 0
    trial, unit = _try(lessons, sides, units, small), np.concatenate([e.unit for e in exercises if e.side or small])
    savings, loss = [trial.saving], sum(lessons[place].loss for place in trial.f)
    if number and _wins(trial.saving, unit, loss):
        # A column gets no credit for what its network would have learned without it.
        blind = [Lesson(*without_column(lesson.x, lesson.steps), *lesson[2:]) for lesson in lessons]
        savings.append(trial.saving - _try(blind, sides, units, small).saving)
    if not all(_wins(saving, unit, loss) for saving in savings):
        return Outcome(None, 0)
    network = train(lessons, units).scaled(trial.shrinkage) if small else trial.network
    if number + 1 < len(exercises[0].lessons):
        for place, (lesson, exercise) in enumerate(zip(lessons, exercises, strict=True)):
            f = trial.f[place] if place in trial.f else network.f(lesson.features)
            lesson.weight[:] *= np.exp(f)
            for later in exercise.lessons[number + 1 :]:
                later.x[-1] = stored(later.x[-1] * GRAIN + f)
    return Outcome(network, min(float(saving.sum()) for saving in savings) / loss)


def _try(lessons: Sequence[Lesson], sides: Sequence[int], units: int, both_ways: bool) -> Trial:
    """Trains on one side and checks on the other, which also says how far to shrink f."""
    networks = {
        checked: train([lesson for lesson, side in zip(lessons, sides, strict=True) if side != checked], units)
        for checked in (1, 0)[: 1 + both_ways]
    }
    f = {place: networks[side].f(lessons[place].features) for place, side in enumerate(sides) if side in networks}
    savings = {s: np.concatenate([lessons[place].saving(s * f[place]) for place in f]) for s in SHRINKAGES}
    best = max(savings, key=lambda shrinkage: savings[shrinkage].sum())
    return Trial(networks[1].scaled(best), best, {place: best * f[place] for place in f}, savings[best])


def _wins(saving: Floats, unit: Ints, loss: float) -> bool:
    margin = margin_of(saving, unit)
    return bool(saving.sum() > max(margin, SAFETY * margin - TOLERANCE * loss, NEGLIGIBLE * loss))


def margin_of(values: Floats, unit: Ints) -> float:
    """How far from 0 the sum must be to be beyond doubt, given that one user's steps are not independent."""
    users = group(unit)
    if len(users) < 2:
        return math.inf
    surplus = values - values.mean()
    variance = max((sums_by(users.of_row, surplus) ** 2).sum() * len(users) / (len(users) - 1), surplus @ surplus)
    return student_quantile(CONFIDENCE, min(len(users) - 1, 1000)) * math.sqrt(variance)
