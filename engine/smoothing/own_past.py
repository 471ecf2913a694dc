"""What a trail's own past says about going back, and a small adjustment of any model by it.

Trails lie end to end, each closed by the reset state. Step t goes to states[t], and its past is the trail before t.
A model is adjusted by multiplying its chance of each visited state by exp(f), so only those need a normaliser.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, numbered, run_starts, sort_order, sums_by
from trailchain.engine.counts.rows import RESET

NEVER = -1
REMEMBERED = 12  # distinct states
FOLLOWERS = 3  # the earlier visits to the current state whose next states are remembered
RIDGE = 4.0  # the precision of each coefficient's prior
MOST_ROUNDS = 40
ENOUGH = 2e-5  # nats a step
LARGEST_EXPONENT = 30.0


class Visited(NamedTuple):
    """The states that some steps could go back to: a row for each step and state, sorted by recency."""

    step: Ints  # a place among the steps that were asked about
    state: Ints
    recency: Ints  # 0 is the current state, 1 the one before that, and so on without repeats
    distance: Ints  # steps since the last visit
    visits: Ints
    first: Bools  # it began the trail
    led_here: Bools  # the trail first reached the current state from it
    followed: Ints  # how often it came next, after the current state's latest visits
    repeats: Ints  # 1 if it came next after the very latest, and 2 if that visit was also reached as this one was


class OwnPast:
    """The past of every step. It takes a fixed number of passes, however long the trails are."""

    def __init__(self, states: Ints, remembered: int = REMEMBERED) -> None:
        self.states, self.remembered = states, remembered
        place = np.arange(len(states), dtype=np.int32)
        self.start: Ints = np.maximum.accumulate(np.where(np.roll(states, 1) == RESET, place, 0))
        self.length: Ints = place - self.start  # the events before the step
        order = sort_order([states])
        new = run_starts(states[order], self.start[order])
        first = np.flatnonzero(new)[numbered(new)]
        # For each event: its state's visit before it and its first, in this trail, and the visits up to it.
        self.previous, self.first, self.visits = np.empty((3, len(states)), np.int32)
        self.previous[order] = np.where(new, NEVER, np.roll(order, 1))
        self.first[order], self.visits[order] = order[first], place - first + 1

    @cached_property
    def latest(self) -> Ints:
        """[recency, step]: where the trail last visited each of its latest distinct states, or NEVER."""
        rows = [np.where(self.length > 0, self.start + self.length - 1, NEVER)]
        while len(rows) < self.remembered:
            # A state moves down one place when the trail goes to one that stood below it, or to a new one.
            above, row = rows[-1][:-1], np.full(len(self.states), NEVER, np.int32)
            np.maximum.accumulate(np.where(self.previous[:-1] < above, above, NEVER), out=row[1:])
            row[row < self.start] = NEVER
            if row.max() == NEVER:
                break
            rows.append(row)
        return np.stack(rows)

    def visited(self, steps: Ints) -> Visited:
        """The states that each of these steps could go back to.

        What last followed the current state is always one. If it is too old, it stands in for the oldest.
        """
        states, now = self.states, steps - 1
        latest, earlier = self.latest.take(steps, axis=1), self.previous.take(now)
        old = np.flatnonzero((earlier != NEVER) & (earlier + 1 < latest[-1]) & (len(latest) > 1))
        old = old[(states.take(latest[:, old]) != states.take(earlier[old] + 1)).all(axis=0)]
        latest[-1, old] = earlier[old] + 1
        cell = np.flatnonzero(latest != NEVER)
        recency, place = cell // max(len(steps), 1), latest.take(cell).astype(np.intp)
        step = cell - recency * len(steps)
        state, start = states.take(place), self.start.take(steps)
        alike = 1 + (states.take(earlier - 1, mode="wrap") == states.take(now - 1, mode="wrap"))
        followed = []
        for _ in range(FOLLOWERS):
            followed.append(np.where(earlier == NEVER, RESET, states.take(earlier + 1)).take(step) == state)
            earlier = np.where(earlier == NEVER, NEVER, self.previous.take(earlier))
        return Visited(
            step=step,
            state=state,
            recency=recency,
            distance=now.take(step) - place,
            visits=self.visits.take(place),
            first=states.take(start).take(step) == state,
            led_here=states.take(self.first.take(now) - 1).take(step) == state,
            followed=np.sum(followed, axis=0, dtype=np.int8),
            repeats=followed[0] * alike.take(step),
        )


@dataclass(frozen=True)
class GoingBack:
    """A base model's chances of going back at some steps, ready to be adjusted by a linear f.

    Visited states that f cannot tell apart are of one kind, so a round of fitting only gathers and adds.
    """

    step: Ints  # for each visited state of each step
    kind: Ints
    chance: Floats
    taken: Ints  # the rows that their step went to
    design: Floats  # [kind, feature]
    base_bits: Floats  # by step

    @classmethod
    def of(
        cls, states: Ints, steps: Ints, probability: Callable[[Ints, Ints], Floats], *, by_chance: bool = False
    ) -> "GoingBack":
        """`probability(steps, candidates)` is the base model's, above 0. Steps are places in `states`.

        f sees only where the trail has been. With `by_chance` it also sees how likely the base model finds a return.
        """
        past = OwnPast(states)
        seen = past.visited(steps)
        at = steps[seen.step]
        chance = probability(at, seen.state)
        traits = _traits(seen, past.length[at], past.visits[at - 1] > 1)
        if by_chance:
            traits.append(_band(np.log2(chance), [-12, -10, -8, -6, -4.5, -3, -2, -1]))
        kinds = group(*traits)
        design = _design([trait[kinds.first_row] for trait in traits])
        taken = np.flatnonzero(seen.state == states[at])
        return cls(seen.step, kinds.of_row, chance, taken, design, -np.log2(probability(steps, states[steps])))

    def bits(self, coefficients: Floats) -> Floats:
        """The adjusted loss of each step."""
        f = self._f(coefficients)
        nats = np.log(self._normaliser(f))
        nats[self.step[self.taken]] -= f[self.kind[self.taken]]
        return np.asarray(self.base_bits + nats / np.log(2))

    def fit(self, weight: Floats) -> Floats:
        """The coefficients with the least loss on the steps, each weighted. A weight of 0 leaves a step out.

        The loss is convex and no move that raises it is made. The prior is as strong whatever the weights' scale.
        """
        coefficients = np.zeros(self.design.shape[1])
        if not len(self.step) or not weight.any():
            return coefficients
        weight = weight * (weight.sum() / (weight @ weight))
        kinds = len(self.design)
        observed = sums_by(self.kind[self.taken], weight[self.step[self.taken]], kinds)
        used = np.flatnonzero(weight[self.step])
        own = GoingBack(self.step[used], self.kind[used], self.chance[used], used[:0], self.design, self.base_bits)

        def at(point: Floats) -> tuple[float, Floats, Floats]:
            f = own._f(point)
            normaliser = own._normaliser(f)
            expected = np.exp(f) * sums_by(own.kind, own.chance * (weight / normaliser).take(own.step), kinds)
            loss = weight @ np.log(normaliser) - observed @ f + RIDGE / 2 * point @ point
            return float(loss), (expected - observed) @ self.design + RIDGE * point, expected

        loss, gradient, expected = at(coefficients)
        curvature = (self.design.T * np.maximum(expected, observed)) @ self.design
        inverse = np.linalg.inv(curvature + RIDGE * np.eye(len(coefficients)))
        for _ in range(MOST_ROUNDS):  # BFGS
            move = -inverse @ gradient
            while (trial := at(coefficients + move))[0] > loss and np.abs(move).max() > 1e-6:
                move /= 4
            gain, change = loss - trial[0], trial[1] - gradient
            if gain > 0:
                coefficients, loss, gradient = coefficients + move, trial[0], trial[1]
            if gain < ENOUGH * weight.sum() or not (bend := move @ change) > 0:
                break
            turn = np.eye(len(move)) - np.outer(move, change) / bend
            inverse = turn @ inverse @ turn.T + np.outer(move, move) / bend
        return coefficients

    def _f(self, coefficients: Floats) -> Floats:
        return np.asarray(np.clip(self.design @ coefficients, -LARGEST_EXPONENT, LARGEST_EXPONENT))

    def _normaliser(self, f: Floats) -> Floats:
        return self._rest + sums_by(self.step, self.chance * np.exp(f).take(self.kind), len(self.base_bits))

    @cached_property
    def _rest(self) -> Floats:
        """The base model's chance of not going back."""
        return np.maximum(1 - sums_by(self.step, self.chance, len(self.base_bits)), 1e-12)


def _band(values: Ints | Floats, edges: list[float]) -> Ints:
    band = np.zeros(len(values), np.int8)
    for edge in edges:
        band += values >= edge
    return band


def _traits(seen: Visited, length: Ints, returned: Bools) -> list[Ints]:
    """What the linear f tells visited states apart by. `returned` says if the current state is itself a return."""
    return [
        _band(seen.recency, [1, 2, 3, 4, 6, 10]),
        returned.astype(np.int8),
        seen.first.astype(np.int8),
        _band(seen.visits, [2, 3, 5, 9]),
        _band(seen.visits / length, [0.1, 0.25, 0.5, 1]),
        _band(seen.distance - seen.recency, [1, 3, 9]),
        seen.led_here.astype(np.int8),
        (seen.repeats + 1) * (seen.followed > 0),
    ]


def _design(traits: list[Ints]) -> Floats:
    """An indicator for each recency, and for each level of each other trait: at recency 0, at 1, and further back."""
    recency, *others = traits
    zone = np.minimum(recency, 2)
    codes = [recency, *(trait * 3 + zone for trait in others)]
    columns = [code == level for code in codes for level in np.unique(code)]
    return np.array([np.ones(len(recency)), *columns], np.float64).T
