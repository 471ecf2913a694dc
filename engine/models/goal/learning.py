"""Learns the chance of reaching a goal from what happened after each history.

It is a logistic regression whose weights are shrunk toward 0, and so each history toward its shorter forms. The terms
enter one after another, and what the earlier ones leave unexplained sets how widely a term's weights may spread. All
the events of a trail share one outcome, so they count as one piece of evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, join_columns, run_starts, sort_order, sums_by
from trailchain.engine.base.options import Duration
from trailchain.engine.base.progress import note, stage
from trailchain.engine.base.text import plural
from trailchain.engine.models.goal.chance import ANY, LATEST, UNKNOWN, GoalChance, logistic
from trailchain.engine.models.goal.histories import FACTS, Histories
from trailchain.engine.models.goal.outcomes import Outcomes, finished_trails
from trailchain.engine.trails.trails import Trails

TERMS = (
    ("state1",),
    ("length",),
    ("state1", "state2"),
    ("visited", "times"),
    ("variety",),
    ("first",),
    ("state1", "state2", "state3"),
    ("state1", "repeats"),
    ("state1", "length"),
    ("length", "variety"),
    ("state1", "first"),
    ("state1", "visited"),
)
PAIRED_STATES = 16
SPREADS = 4.0 ** np.arange(-5, 2.1, 0.5)  # the variances of a term's weights that are tried
EVIDENCE = 1.0  # the log-likelihood that a term must add
STANDING_OUT = 4.0  # the deviance, beyond the largest that luck gives, of a weight that is hardly shrunk
ROUNDS, MEMORY, ENOUGH = 30, 8, 1e-4


def learn_chance(trails: Trails, goals: Sequence[int], horizon: Duration = None) -> GoalChance:
    """Learns from the trails that had time to finish, or from a sample of a very large log's."""
    trails, open_trails = finished_trails(trails, goals, horizon)
    if open_trails.left_out:
        note(f"The chance is learnt without {plural(open_trails.left_out, 'trail')} that the log's edges may have cut.")
    return chance_from(Outcomes.of(trails, goals))


def chance_from(outcomes: Outcomes) -> GoalChance:
    stage("learning the chance of reaching the goal")
    copies, reached = outcomes.by_event
    base = float(np.log((reached.sum() + 0.5) / ((copies - reached).sum() + 0.5)))
    paired = np.zeros(outcomes.states + 1, np.bool_)
    paired[np.argsort(-sums_by(outcomes.histories.state, copies), kind="stable")[:PAIRED_STATES]] = True
    odds, mid_trail_odds = np.full((2, len(copies)), base)
    entered, mid_trail = [], []
    for facts in TERMS if 0 < reached.sum() < copies.sum() else ():
        if term := _Term.of(facts, paired, outcomes):
            entered += _enter(term, outcomes, odds)
            mid_trail += _enter(term, outcomes, mid_trail_odds, final=True) if set(facts) <= set(LATEST) else []
    terms = [term for term, _ in entered]
    shift, *weights = _refine(terms, [weights for _, weights in entered], outcomes, odds) if terms else [np.zeros(1)]
    unknown = {"length": np.array(UNKNOWN)}
    parts = [(term.values, own) for term, own in zip(terms, weights, strict=True)]
    parts += [(unknown, -shift), *((term.values | unknown, own) for term, own in mid_trail)]
    columns = join_columns(
        [*(np.broadcast_to(values.get(name, ANY), len(weight)).astype(np.int32) for name in FACTS), weight]
        for values, weight in parts
    )
    table = dict(zip((*FACTS, "weight"), columns, strict=True))
    return GoalChance(outcomes.goals, outcomes.states, outcomes.rate, base + float(shift[0]), table)


@dataclass(frozen=True)
class _Term:
    """A term's weights. At `events`, or at all if that is None, weight `row` applies; one past the last is none."""

    histories: Histories
    values: dict[str, Ints]
    events: Ints | None
    row: Ints
    penalty: Floats

    @classmethod
    def of(cls, facts: Sequence[str], paired: Bools, outcomes: Outcomes) -> "_Term | None":
        """With a weight for each case that several trails have, and the penalty that suits a variance of 1."""
        histories = outcomes.histories
        events, values = histories.cases(facts, paired)
        if not len(values[0]):
            return None
        order = sort_order(values)
        starts = run_starts(*(value[order] for value in values))
        trail = (histories.trail if events is None else histories.trail[events])[order]
        # A run is the part that one trail has in one weight.
        runs = np.flatnonzero(starts | run_starts(trail))
        of_run, owner = np.cumsum(starts[runs]) - 1, trail[runs]
        span = (
            histories.left[events][order] if "times" in facts else np.diff(runs, append=len(order)).astype(np.float64)
        )
        steps = span * outcomes.copies[owner]
        shared = sums_by(of_run, steps * span) / sums_by(of_run, steps)  # how many events make one piece of evidence
        kept = sums_by(of_run, outcomes.copies[owner]) > 1
        if not kept.any():
            return None
        row = np.empty(len(order), np.intp)
        row[order] = np.where(kept, np.cumsum(kept) - 1, kept.sum())[np.cumsum(starts) - 1]
        named = {name: value[order[starts][kept]] for name, value in zip(facts, values, strict=True)}
        return cls(histories, named, events, row, shared[kept])

    def spread(self, weights: Floats) -> Floats:
        """What the weights add to the log-odds of each history."""
        added = np.append(weights, 0).take(self.row)
        added = added if self.events is None else sums_by(self.events, added, len(self.histories.state))
        return self.histories.running(added) if "times" in self.values else added

    def gather(self, by_event: Floats) -> Floats:
        """The sums over the histories that each weight applies to."""
        by_event = self.histories.remaining(by_event) if "times" in self.values else by_event
        values = by_event if self.events is None else by_event.take(self.events)
        return sums_by(self.row, values, len(self.penalty) + 1)[:-1]


def _enter(term: _Term, outcomes: Outcomes, odds: Floats, *, final: bool = False) -> list[tuple[_Term, Floats]]:
    """The term with its penalty, and weights, which are added to `odds`. Nothing if they are best left at 0.

    They are a cautious start for `_refine`, unless they are `final`.
    """
    copies, reached = outcomes.by_event
    chance = logistic(odds)
    total, seen, expected = (
        np.maximum(term.gather(column), 0) / term.penalty for column in (copies, reached, copies * chance)
    )
    variance, weights = _shrunk(total, seen, expected)
    if not variance.any():
        return []
    term = replace(term, penalty=term.penalty / np.maximum(variance, 1e-6))
    added = term.spread(weights)
    step = 1.0
    if not final:  # weights that apply together each try to explain the same thing
        slope, curve = (reached - copies * chance) @ added, (copies * chance * (1 - chance)) @ added**2
        step = float(np.clip(slope / (curve + term.penalty @ weights**2 + 1e-12), 0, 1))
    odds += step * added
    return [(term, step * weights)]


def _shrunk(total: Floats, seen: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """The variance of each weight before any data, and the weight given what was `seen`.

    All share the variance that is likeliest under a beta-binomial model, but for those that stand out from it.
    """
    from scipy.special import betaln, rel_entr

    mean = np.clip(expected / total, 1e-9, 1 - 1e-9)
    some = slice(None, None, 1 + len(total) // 5000)
    size = 1 / (SPREADS[:, None] * (mean * (1 - mean))[some])
    a, b, hits, misses = size * mean[some], size * (1 - mean[some]), seen[some], np.maximum(total - seen, 0)[some]
    evidence = (betaln(a + hits, b + misses) - betaln(a, b)).sum(axis=1)
    evidence -= hits @ np.log(mean[some]) + misses @ np.log1p(-mean[some])
    shared = SPREADS[evidence.argmax()] if evidence.max() >= EVIDENCE else 0
    deviance = 2 * (rel_entr(seen, total * mean) + rel_entr(np.maximum(total - seen, 0), total * (1 - mean)))
    stands_out = deviance / (1 + shared * total * mean * (1 - mean)) > STANDING_OUT + 2 * np.log(len(total))
    variance = np.where(stands_out, max(shared, 1), shared)
    prior = 1 / (np.maximum(variance, 1e-9) * mean * (1 - mean))
    rate = np.clip((seen + prior * mean) / (total + prior), 1e-9, 1 - 1e-9)
    return variance, np.log(rate / (1 - rate) * (1 - mean) / mean)


def _refine(terms: Sequence[_Term], weights: Sequence[Floats], outcomes: Outcomes, odds: Floats) -> list[Floats]:
    """A change to the base, and each term's weights, fitted together by preconditioned L-BFGS."""
    copies, reached = outcomes.by_event
    cuts = np.cumsum([1, *map(len, weights)])[:-1]
    penalty, x = np.concatenate([[1e-3], *(term.penalty for term in terms)]), np.concatenate([[0], *weights])

    def gather(by_event: Floats) -> Floats:
        return np.concatenate([[by_event.sum()], *(term.gather(by_event) for term in terms)])

    def spread(step: Floats) -> Floats:
        shift, *parts = np.split(step, cuts)
        added = np.full(len(odds), shift[0])
        for term, part in zip(terms, parts, strict=True):
            added += term.spread(part)
        return added

    chance = logistic(odds)
    scale = 1 / (gather(copies * chance * (1 - chance)) + penalty)
    loss = -float(reached @ np.log(chance) + (copies - reached) @ np.log1p(-chance))
    gradient, past, gains = gather(copies * chance - reached) + penalty * x, list[tuple[Floats, Floats]](), []
    for _ in range(ROUNDS):
        step = -_direction(gradient, scale, past[-MEMORY:])
        added, slope = spread(step), float(gradient @ step)
        if slope > -1e-9:
            break
        size = -slope / ((copies * chance * (1 - chance)) @ added**2 + penalty @ step**2)
        # Newton's step overshoots where a chance is near 0 or 1, which shows as a slope that has turned steeply.
        while True:
            chance = logistic(odds + size * added)
            error = copies * chance - reached
            if error @ added + (penalty * (x + size * step)) @ step < -0.8 * slope:
                break
            size /= 2
        x, odds, before = x + size * step, odds + size * added, gradient
        gradient = gather(error) + penalty * x
        past.append((size * step, gradient - before))
        gains.append(-slope * size / 2)
        if len(gains) > 3 and sum(gains[-3:]) < 3 * ENOUGH * loss:
            break
    return np.split(x, cuts)


def _direction(gradient: Floats, scale: Floats, past: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The gradient times the inverse curvature that past steps, and the changes of gradient over them, suggest."""
    direction, shares = gradient.copy(), []
    for step, change in reversed(past):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    direction *= scale
    if past:
        step, change = past[-1]
        direction *= step @ change / (change @ (scale * change))
    for (step, change), share in zip(past, reversed(shares), strict=True):
        direction += step * (share - change @ direction / (step @ change))
    return direction
