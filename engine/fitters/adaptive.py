"""The adaptive model: the best chain, and whatever adjustments of it win on held-out users."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from trailchain.engine.base.arrays import Floats, Ints, group, owners, spans, sums_by
from trailchain.engine.base.progress import stage
from trailchain.engine.base.text import percent
from trailchain.engine.base.threads import in_background, parallel_map
from trailchain.engine.counts.tree import grow_tree
from trailchain.engine.fitters.best import fit_best
from trailchain.engine.fitters.descent import GRAIN, Lesson, stored, train
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.adaptive.adaptation import Adaptation
from trailchain.engine.models.adaptive.company import Company
from trailchain.engine.models.adaptive.features import AT, features_of
from trailchain.engine.models.adaptive.given import GivenCounts, bins_before, without_column
from trailchain.engine.models.adaptive.network import Network
from trailchain.engine.models.adaptive.shortlist import Shortlist
from trailchain.engine.models.adaptive.steps import Steps, given_values
from trailchain.engine.models.assembly import ContextMap, build
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.order.given_bins import Bins
from trailchain.engine.order.significance import student_quantile
from trailchain.engine.smoothing.own_past import OwnPast
from trailchain.engine.trails.sample import TrailSample, sample_trails
from trailchain.engine.trails.trails import Trails

SAMPLED_STEPS, COMPANY_STEPS = 2_000_000, 1_000_000
MOST_VALUES, FEWEST_VALUES = 1000, 30  # of a given column, as the number of states allows
STEPS_PER_ROOT, MOST_STEPS = 150, 400_000  # to learn from, by the square root of the log's
SMALL = 15_000  # with fewer steps, each half of the users checks the other
CHECKED_SHARE = 0.2
TURNS = 5  # at being held out, two folds at a time
LESSON, BLOCK = 250, 2000  # steps
UNITS, FEW_UNITS = 14, 6  # rectified ones, with many steps and with more than a few
MANY_STEPS, FEW_STEPS = 30_000, 4000
CONFIDENCE = 0.9995
# A few new users must not lose TOLERANCE of the loss by bad luck either, so a small log needs a wider margin.
SAFETY, TOLERANCE = 1.7, 0.003
NEGLIGIBLE = 0.001  # a smaller share of the loss is not worth a model that cannot be exported
SHRINKAGES = (0.25, 0.5, 0.75, 1.0)
MOST_DESCRIBED = 200  # exercises
CLEAR, RARE, FEWEST_CASES = 1.1, 0.005, 20  # the least ratio, share and number of steps worth a sentence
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


class Exercise(NamedTuple):
    """A lesson for each network: first the trail's, and then each given column's."""

    lessons: list[Lesson]
    unit: Ints  # by step
    side: int  # 1 checks what 0 taught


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


def fit_adaptive(
    training: Training, trails: Trails, given: Sequence[str] = ()
) -> tuple[ModelTables, Fitted, Adaptation | None]:
    """The chain's tables, what the fit found, and the adjustment if any of it won."""
    fitted = fit_best(training)
    if not fitted.held_out:
        return training.tables(fitted.map), replace(fitted, parts=[*fitted.parts, "It is the chain alone."]), None
    stage("learning from whole trails")
    course = _Course(training, trails, given, max(fitted.map.kept))
    with threadpool_limits(1, "blas"):
        exercises = course.exercises()
        with in_background(lambda: (training.tables(fitted.map), course.counted(()))) as whole:
            habits = _habits(exercises)
            own, *others = [_learn(exercises, number, course.small) for number in range(1 + len(given))]
        arrays, (company, counts) = whole()
    columns = tuple((table, o.network) for table, o in zip(counts, others, strict=True) if o.network)
    knows_unseen = course.small or _unseen_steps(exercises) >= FEWEST_CASES
    adaptation = Adaptation(arrays, company, own.network, columns, knows_unseen) if own.network or columns else None
    return arrays, _described(fitted, own, dict(zip(given, others, strict=True)), habits), adaptation


class _Course:
    """Makes exercises from a sample of the trails. Each is seen through counts that leave its own folds out."""

    def __init__(self, training: Training, trails: Trails, given: Sequence[str], order: int) -> None:
        self.training, self.order, self.width = training, order, len(trails.labels) + 1
        self.sample = sample = sample_trails(trails, SAMPLED_STEPS)
        self.by_user, ends = trails.fold_by == "user", np.cumsum(sample.steps)
        self.past = OwnPast(sample.state[: ends[np.searchsorted(ends[:-1], COMPANY_STEPS)]])
        self.given, most = [], max(min(2**21 // self.width, MOST_VALUES), FEWEST_VALUES)
        for column, values in given_values(trails, sample.carried, sample.state, given).items():
            events = sample.state > 0
            bins = Bins.of(column, values[events], most_values=most, users=sample.unit[sample.trail[events]])
            self.given.append((bins, bins_before(bins, values, sample.state)))
        self.steps = int(sample.steps @ sample.weight)
        self.small = self.steps < SMALL
        self.wanted = min(STEPS_PER_ROOT * math.isqrt(training.counts.steps), MOST_STEPS)

    def counted(self, without: Sequence[int]) -> tuple[Company, list[GivenCounts]]:
        sample = self.sample
        weight = (sample.weight * ~np.isin(sample.fold, without))[sample.trail]
        counts = [GivenCounts.of(bins, sample.state, bin_, weight, self.width) for bins, bin_ in self.given]
        return Company.of(self.past, weight[: len(self.past.states)], self.width), counts

    def exercises(self) -> list[Exercise]:
        filled = np.unique(self.sample.fold)
        # Copies of a trail are dealt to neighbouring folds, so those are not held out together.
        turns = [filled[first::TURNS] for first in range(min(TURNS, len(filled)))]
        turns = turns[: max(1, round(len(turns) * self.wanted / self.steps))]
        shares = [(folds.tolist(), self.wanted // len(turns)) for folds in turns] * (len(filled) > 1)
        return [exercise for some in parallel_map(lambda share: self._of_turn(*share), shares) for exercise in some]

    def _of_turn(self, folds: Sequence[int], wanted: int) -> list[Exercise]:
        rows, rng = self.training.rows, np.random.default_rng(folds)
        rows = replace(rows, history=rows.history[: self.order]).take(np.flatnonzero(~np.isin(rows.fold, folds)))
        chain = build(ContextMap.of_order(grow_tree(rows), self.order), self.width, self.training.estimator)
        company, counts = self.counted(folds)
        places, unit = _held_out(self.sample, folds, self.by_user)
        chosen = _fair_share(unit, wanted, rng)
        units = int(unit.max()) + 1
        checking = rng.permutation(units) < units * (0.5 if self.small else CHECKED_SHARE) - rng.random()
        steps, exercises = Steps(self.sample.state[places], Shortlist(*chain)), []
        context = steps.contexts()
        for side in (0, 1):
            own = chosen[checking[unit[chosen]] == side]
            for block in np.array_split(own, math.ceil(len(own) / BLOCK)) if len(own) else ():
                situation = steps.situation(block, context[block])
                features, candidates = features_of(situation, company), situation.candidates
                bins, no_f = (bin_[places[block]] for _, bin_ in self.given), np.zeros_like(features.candidates[0])
                views = [
                    features,
                    *(c.features(situation, features, b, no_f) for c, b in zip(counts, bins, strict=True)),
                ]
                taken = (candidates.state == steps.past.states[block]) & (candidates.chance > 0)
                chances, others = np.zeros(len(block)), np.flatnonzero(~taken.any(axis=0))
                chances[others] = chain[1].probabilities(context[block[others]], steps.known[block[others]])
                shared = candidates.chance, candidates.rest + 1e-12, taken, chances
                cuts = np.linspace(0, len(block), math.ceil(len(block) / LESSON) + 1).astype(int)
                for part in map(slice, cuts[:-1], cuts[1:]):
                    answers = [column[..., part].astype(np.float32) for column in shared]
                    lessons = [Lesson(stored(x[..., part]), step[:, part], *answers) for x, step in views]
                    exercises.append(Exercise(lessons, unit[block[part]] * TURNS * 2 + folds[0], side))
        return exercises


def _held_out(sample: TrailSample, folds: Sequence[int], by_user: bool) -> tuple[Ints, Ints]:
    """The steps of some folds, with every copy of a trail written out, and each one's user or else its copy."""
    held = np.flatnonzero(np.isin(sample.fold, folds))
    trail = np.repeat(held, sample.weight[held])
    sizes, unit = sample.steps[trail], group(sample.unit[trail]).of_row if by_user else np.arange(len(trail))
    return spans((np.cumsum(sample.steps) - sample.steps)[trail], sizes), unit[owners(sizes)]


def _fair_share(unit: Ints, wanted: int, rng: np.random.Generator) -> Ints:
    """Up to `wanted` steps in random order. A user who has far more than the others keeps only some."""
    sizes = np.bincount(unit)
    most = max(len(unit) / 30, 5 * float(np.median(sizes)))
    return rng.permutation(np.flatnonzero(rng.random(len(unit)) * sizes[unit] < most))[:wanted]


def _learn(exercises: Sequence[Exercise], number: int, small: bool) -> Outcome:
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
    margin = _margin(saving, unit)
    return bool(saving.sum() > max(margin, SAFETY * margin - TOLERANCE * loss, NEGLIGIBLE * loss))


def _margin(values: Floats, unit: Ints) -> float:
    """How far from 0 the sum must be to be beyond doubt, given that one user's steps are not independent."""
    users = group(unit)
    if len(users) < 2:
        return math.inf
    surplus = values - values.mean()
    variance = max((sums_by(users.of_row, surplus) ** 2).sum() * len(users) / (len(users) - 1), surplus @ surplus)
    return student_quantile(CONFIDENCE, min(len(users) - 1, 1000)) * math.sqrt(variance)


def _unseen_steps(exercises: Sequence[Exercise]) -> int:
    """The steps out of a state that the other folds lack."""
    features = (exercise.lessons[0].x for exercise in exercises)
    return sum(int(np.count_nonzero((x[AT["current"]] > 0) & (x[AT["popularity"]] == 0))) for x in features)


def _habits(exercises: Sequence[Exercise]) -> list[Habit]:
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
            "company": (company > 1) & ~x["visited"] & ~x["end"],
        }
        for name, marked in marks.items():
            counts[name].append(np.array([(lesson.taken * marked).sum(axis=0), (lesson.weight * marked).sum(axis=0)]))
    unit, habits = np.concatenate([exercise.unit for exercise in exercises]), []
    for name, parts in counts.items():
        observed, expected = np.concatenate(parts, axis=1, dtype=np.float64)
        habit = Habit(name, float(observed.mean()), float(expected.mean()))
        low, high = sorted([habit.observed, habit.expected])
        if high > max(CLEAR * low, RARE, FEWEST_CASES / len(unit)):
            habits += [habit] * ((high - low) * len(unit) > _margin(observed - expected, unit))
    return habits


def _described(fitted: Fitted, own: Outcome, given: Mapping[str, Outcome], habits: Sequence[Habit]) -> Fitted:
    """The chain's fit, with what was added to it."""
    assert fitted.held_out
    chain = fitted.held_out.bits
    bits = chain * math.prod(1 - outcome.gain for outcome in [own, *given.values()])
    if own.network:
        parts = [f"What the trail has visited saves {percent(own.gain)} of the chain's {chain:.3f} bits, held out."]
        parts += [habit.sentence() for habit in habits]
    else:
        parts = ["What the trail has visited gave no sure gain over the chain on held-out users, so it is not used."]
    for column, outcome in given.items():
        verdict = f"saves {percent(outcome.gain)} more" if outcome.network else "gave no sure gain, so it is not used"
        parts.append(f"Knowing {column!r} {verdict}.")
    fields = {
        "chain_held_out_bits": chain,
        "uses_own_past": bool(own.network),
        "habits": [habit._asdict() for habit in habits if own.network],
        "given": [{"column": column, "gain": o.gain, "used": bool(o.network)} for column, o in given.items()],
    }
    return Fitted(fitted.map, fields, [*parts, *fitted.parts], replace(fitted.held_out, bits=bits))
