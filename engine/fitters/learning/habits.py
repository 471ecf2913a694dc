"""What there was to learn, in plain words: kinds of step that the chain expects too seldom or too often."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats
from trailchain.engine.base.text import percent
from trailchain.engine.fitters.learning.descent import GRAIN
from trailchain.engine.fitters.learning.exercises import Exercise
from trailchain.engine.fitters.learning.trials import margin_of
from trailchain.engine.models.adaptive.features import AT

MOST_DESCRIBED = 200  # exercises
CLEAR, RARE, FEWEST_CASES = 1.1, 0.005, 20  # the least ratio, share and number of steps worth a sentence
CLOSE = 3  # the summed log-ratios of co-occurrence that count as keeping company
HABITS = {
    "stay": "Staying at the current state",
    "previous": "A return to the previous state",
    "earlier": "A return to a state before the previous one",
    "repeat": "Leaving a state as the trail last left it",
    "company": "A new state that keeps company with the trail's earlier ones",
}


class Habit(NamedTuple):
    """The share of held-out steps that are of one kind, and the share that the chain expects."""

    habit: str
    observed: float
    expected: float

    def sentence(self) -> str:
        shares = f"{percent(self.observed)} of steps, against {percent(self.expected)}"
        ratio = self.observed / self.expected
        times = f"{ratio:,.{0 if ratio >= 10 else 2}f} times"
        return f"{HABITS[self.habit]} is {times} as likely as the chain expects: {shares}."


def habits_of(exercises: Sequence[Exercise]) -> list[Habit]:
    """The ways in which held-out steps surely and clearly differ from what the chain expects."""
    if not exercises:
        return []
    exercises = exercises[:: math.ceil(len(exercises) / MOST_DESCRIBED)]
    counts: dict[str, list[Floats]] = {name: [] for name in HABITS}
    for lesson in (exercise.lessons[0] for exercise in exercises):
        x = {name: lesson.x[place] > 0 for name, place in AT.items()}
        company = lesson.x[AT["near_previous"] : AT["near_older"] + 1].sum(axis=0) * GRAIN
        marks = {
            "stay": x["current"],
            "previous": x["previous"],
            "earlier": x["visited"] & ~x["current"] & ~x["previous"],
            "repeat": x["repeats"] & ~x["current"],
            "company": (company > CLOSE) & ~x["visited"] & ~x["end"],
        }
        for name, marked in marks.items():
            counts[name].append(np.array([(lesson.taken * marked).sum(axis=0), (lesson.weight * marked).sum(axis=0)]))
    unit, habits = np.concatenate([exercise.unit for exercise in exercises]), []
    for name, parts in counts.items():
        observed, expected = np.concatenate(parts, axis=1, dtype=np.float64)
        habit = Habit(name, float(observed.mean()), float(expected.mean()))
        low, high = sorted([habit.observed, habit.expected])
        if high > max(CLEAR * low, RARE, FEWEST_CASES / len(unit)):
            habits += [habit] * ((high - low) * len(unit) > margin_of(observed - expected, unit))
    return habits
