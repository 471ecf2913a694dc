"""`weights`: a table of trails whose weights overstate the evidence, or that holds only its heaviest rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by
from trailchain.engine.base.text import plural
from trailchain.engine.order.causes.steps import Steps, Suspect
from trailchain.engine.trails.sample import TrailSample, sample_trails
from trailchain.engine.trails.trails import Trails

FEWEST_ROWS = 30  # a factor that fewer rows share may be an accident
SAMPLED_STEPS = 50_000
FEWEST_TAIL_STEPS = 500
RARE, FEWEST_RARE = 0.05, 0.1  # copies that order 1 expects of a rare trail; the share of rows that must be rare
ROUND_ROWS = 50
TESTED_ROWS = 600
ROUNDS = 8
LEAST_FREEDOM = 20
EXCESS_Z = 4.0
PLAIN_POISSON = 400  # a floor this high cuts little from any row


@dataclass(frozen=True)
class Inflation:
    """A weight of `factor` stands for one trail that was seen, and so does any up to `single`."""

    factor: float
    single: int

    @property
    def suspect(self) -> Suspect:
        about = "about " * (self.factor != self.single)
        times = float(f"{self.factor:.3g}") if about else self.factor
        what = f"weights that count each trail {about}{times:,.15g} times"
        return Suspect("weights", what, "--weight with the number of times that each was really seen mends that")

    def undone(self, trails: Trails) -> Trails:
        return trails.derived("order/deflated", factor=self.factor, single=self.single)


@dataclass(frozen=True)
class TopRows:
    """The heaviest rows of a table that lacks its light ones. Every trail with `floor` copies or more is there.

    `tails` are what trails of weight 1 did once they had become rare, which had no part in their being kept.
    `rows` is None once events have been removed, as that joins trails.
    """

    rows: TrailSample | None
    floor: int
    tails: TrailSample
    suspect: Suspect

    def gain(self, max_order: int) -> float | None:
        """The gain from history that the lack of rows does not explain. None if the table cannot tell."""
        gains = [gain] if self.rows and (gain := _gain_in_weights(self.rows, self.floor)) is not None else []
        if len(self.tails.state) >= FEWEST_TAIL_STEPS:
            memory = Steps(self.tails).memory(max_order)
            gains.append(memory.gain * memory.found)
        return max(gains, default=None)


def as_table(trails: Trails) -> Trails:
    """The trails with identical ones as one row, if nothing tells them apart. Repeated lines are then weights too."""
    if trails.source.has_users or trails.source.timed or trails.source.carried:
        return trails
    return replace(trails.derived("order/distinct_trails"), weighted=True)


def weights_of(trails: Trails) -> tuple[Inflation | None, TopRows | None]:
    """What is amiss with the weights. The top rows are those of the trails with any inflation undone."""
    if not trails.weighted:
        return None, None
    weight, rows = trails.db.arrays("order/weights", trails=trails.relation).values()
    if rows.sum() < FEWEST_ROWS:
        return None, None
    factor = int(np.gcd.reduce(weight))
    inflation = Inflation(factor, factor) if factor > 1 else None
    weight = weight // factor
    lowest, quarter, half = weight[np.searchsorted(np.cumsum(rows), np.array([0, 0.25, 0.5]) * rows.sum())]
    # The cut end of a long tail is its densest part, with no gap above it.
    has_edge = (
        quarter - lowest <= half - quarter + 1 and weight[-1] >= 5 * half and weight[1] - lowest <= lowest / 4 + 1
    )
    options = trails.plan.options
    is_round = rows.sum() % ROUND_ROWS == 0 and bool(options.weight or options.trailing_count)
    deflated = inflation.undone(trails) if inflation else trails
    if not (lowest > 1 or is_round or 2 * rows[0] < rows.sum()):
        return inflation, None
    steps = trails.db.execute(f"select sum(len(states) + 1) from {trails.relation}")[0][0]
    some = _rows(deflated, "order/some_rows", share=SAMPLED_STEPS / steps)
    # How many trails order 1 expects to have begun as each step's has, up to and including it
    logs = _log_chances(some)
    begun = np.cumsum(logs) - np.repeat(np.cumsum(by_row := sums_by(some.trail, logs)) - by_row, some.steps)
    rare = deflated.account.trails * np.exp(begun) < RARE * np.median(some.weight)
    rare_weights = some.weight[rare[some.state == 0]]
    if has_edge and (is_round or (lowest > 1 and 2 * len(rare_weights) < len(some.weight))):
        tails = some.of_steps(rare & (some.weight == 1)[some.trail])
        return inflation, _top_rows(deflated, tails, weight, rows, is_round)
    return inflation or _inflation(rare_weights, len(some.weight)), None


def _inflation(rare: Ints, rows: int) -> Inflation | None:
    """Judges by the weights of the rare trails, which no two users would both have taken."""
    if len(rare) < max(FEWEST_ROWS, FEWEST_RARE * rows) or np.median(rare) < 2:
        return None
    single = int(np.quantile(rare, 0.98, method="higher"))
    return Inflation(float(rare[rare <= single].mean()), single)


def _top_rows(trails: Trails, tails: TrailSample, weight: Ints, rows: Ints, is_round: bool) -> TopRows | None:
    # A limit on rows may have cut among those of the lowest weight.
    at_or_above = np.cumsum(rows[::-1])[::-1]
    place = min(max(int(np.searchsorted(-at_or_above, -TESTED_ROWS)), int(is_round)), len(weight) - 1)
    top = _rows(trails, "order/top_rows", floor=int(weight[place]), limit=2 * TESTED_ROWS)
    kept = plural(int(rows.sum()), "heaviest row") if is_round else f"rows of weight {weight[0]:,} or more"
    suspect = Suspect("weights", f"keeping only the table's {kept}", "a table with every trail mends that")
    return TopRows(top, int(weight[place]), tails, suspect) if len(top.weight) == at_or_above[place] else None


def _rows(trails: Trails, template: str, **values: float) -> TrailSample:
    """Some of the table's rows, each whole."""
    return sample_trails(replace(trails.derived(template, **values), fold_by="user"))


def _gain_in_weights(rows: TrailSample, floor: int) -> float | None:
    """The share of order 1's loss by which these weights stray from a first-order chain's. None if too few can.

    Under such a chain, weights are Poisson counts whose logarithms are sums over the links. That also holds for
    the rows above a floor, with the Poisson cut there.
    """
    steps, n = Steps(rows), rows.weight.astype(np.float64)
    uses = np.zeros((len(n), len(steps.links)), np.float32)
    np.add.at(uses, (rows.trail, steps.links.of_row), 1)
    logs = sums_by(rows.trail, _log_chances(rows))
    kernel, prior = (uses @ uses.T).astype(np.float64) + 100, logs + math.log(n.sum())
    rate = np.log(n)
    for _ in range(ROUNDS):  # Newton's method, with a prior of spread 1 on each link
        mean, variance, _ = _cut_poisson(np.exp(rate), floor)
        inverse = np.linalg.inv(kernel + np.diag(1 / variance))
        rate += np.clip(prior + kernel @ (inverse @ (rate - prior + (n - mean) / variance)) - rate, -2, 2)
    free = np.diag(inverse) / variance
    if free.sum() < LEAST_FREEDOM:
        return None
    mean, variance, fourth = _cut_poisson(np.exp(rate), floor)
    excess = ((n - mean) ** 2 / variance).sum() - free.sum()
    if excess < EXCESS_Z * math.sqrt((free**2 * (fourth / variance**2 - 1)).sum()):
        return 0.0
    return float(excess / 2 * len(n) / free.sum() / -(n @ logs))


def _log_chances(rows: TrailSample) -> Floats:
    """Of each step, under the first-order chain of these rows."""
    steps = Steps(rows)
    c, n = (sums_by(index, steps.weight)[index] for index in (steps.links.of_row, steps.current))
    return np.asarray(np.log(c / n))


def _cut_poisson(rate: Floats, floor: int) -> tuple[Floats, Floats, Floats]:
    """The mean, variance and fourth central moment of Poisson counts that are known to be `floor` or more."""
    mean, variance, fourth = rate.copy(), rate.copy(), rate + 3 * rate**2
    if floor < PLAIN_POISSON:
        reach = 6 * math.sqrt(floor) + 10
        near, n = np.flatnonzero(rate < floor + reach), floor + np.arange(int(3 * reach))
        logs = np.cumsum(np.log(rate[near, None] / n), axis=1)
        chance = np.exp(logs - logs.max(axis=1, keepdims=True))
        chance /= chance.sum(axis=1, keepdims=True)
        mean[near] = chance @ n
        variance[near], fourth[near] = ((chance * (n - mean[near, None]) ** power).sum(axis=1) for power in (2, 4))
    return mean, np.maximum(variance, 1e-6), fourth
