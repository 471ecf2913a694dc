"""`sweep --given`: whether a column adds to what history tells, and at which states."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, run_starts, sums_by
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import END as END_NAME
from trailchain.engine.base.text import percent, plural, precise_percent, state_name
from trailchain.engine.counts.rows import RESET
from trailchain.engine.logs.relations import TIME
from trailchain.engine.order.discoveries import q_values
from trailchain.engine.order.given_bins import DWELL, MISSING, OTHER, Bins, Values, carried_name, dwell_of
from trailchain.engine.order.given_forecast import (
    END,
    FOLDS,
    STAY,
    Forecast,
    Steps,
    chains,
    shuffled_within_history,
    with_column,
)
from trailchain.engine.order.significance import student_quantile
from trailchain.engine.trails.heavy_users import heavy_users
from trailchain.engine.trails.sample import TrailSample, sample_trails
from trailchain.engine.trails.trails import Trails

SAMPLED_STEPS = 400_000
MOST_VALUES, MOST_RANGES = 1000, 32
FEWEST_UNITS, FEWEST_STEPS = 10, 10  # to test at all, and to quote a rate
FALSE_DISCOVERY_RATE = 0.05
SEARCH_NATS = 4  # by which choosing among many tilts on the same folds can flatter the best
MOST_STATES, SHOWN_STATES = 100, 10
FORMATS = {"state": "", "gain": ".2%", "next": "", "when": "", "rate": ".1%", "steps": ",d"}
FORMATS |= {"against": "", "other_rate": ".1%", "other_steps": ",d"}


@dataclass(frozen=True)
class Effect:
    """The clearest contrast at a state, or with no `state` over them all.

    Of the `steps` out of it `when` the column had one value, `rate` were seen to go to `next`. `gain` is the state's
    part of the column's.
    """

    state: str | None
    gain: float
    next: str | None
    when: str
    rate: float
    steps: int
    against: str
    other_rate: float
    other_steps: int
    repeats: bool  # the step is to the same state again

    def sentence(self, column: str) -> str:
        where = "Over all states" if self.state is None else f"After {state_name(self.state, END_NAME)}"
        step = "repeat the state" if self.repeats else "end the trail" if self.next is None else f"go to {self.next}"
        return (
            f"{where}, {percent(self.rate)} of {self.steps:,} steps {step} when {column} is {self.when}, and "
            f"{percent(self.other_rate)} of {self.other_steps:,} when it is {self.against}."
        )


@dataclass(frozen=True, repr=False)
class Given(Result):
    """What a column adds to history. `gain` is the share of `order`'s held-out loss that it saves.

    `states` are those where it clearly helps, by their gain. `untested` says why nothing could be measured, and
    `without` describes any heavy users that were left out.
    """

    column: str
    order: int
    gain: float = 0.0
    gain_interval: tuple[float, float] | None = None
    significant: bool = False
    states: tuple[Effect, ...] = ()
    overall: Effect | None = None
    steps: int = 0
    sampled: bool = False
    untested: str | None = None
    without: str | None = None

    def parts(self) -> list[str | Table]:
        without = f" That is without {self.without}." * bool(self.without)
        if self.gain_interval is None:
            return [f"Given {self.column}: not tested, as {self.untested}.{without}"]
        sample = f" This is measured on a sample of {self.steps:,} steps." * self.sampled + without
        if not self.significant:
            return [
                f"Given {self.column}: no clear gain over order {self.order}. With 95% confidence it saves under "
                f"{percent(max(self.gain_interval[1], 0.0001))} of held-out loss; more data may show more.{sample}"
            ]
        low, high = map(precise_percent, self.gain_interval)
        text = (
            f"Given {self.column}: it adds to history, and cuts the held-out loss of order {self.order} by "
            f"{precise_percent(self.gain)} (95% interval {low} to {high}).{sample}"
        )
        if not self.states:
            return [f"{text} No single state stands out. {self.overall.sentence(self.column) if self.overall else ''}"]
        most = "at least " * (len(self.states) == MOST_STATES)
        text += f" It helps at {most}{plural(len(self.states), 'state')}. {self.states[0].sentence(self.column)}"
        if any(effect.rate == 1 and not effect.other_rate for effect in self.states):
            text += " Its value can settle the next step, so check that it is not filled in after that step."
        title = f"Where {self.column} matters most: the observed rate of one next step, at two of its values"
        return [text, Table.of(title, self.states[:SHOWN_STATES], FORMATS, f"given_{self.column}")]


def given_columns(trails: Trails, columns: Sequence[str], order: int, bits: float) -> tuple[Given, ...]:
    """What each column adds to the chain of this order, whose held-out loss is `bits` a step.

    The trails must have been read with `carry=carried_for(columns)`.
    """
    names = {column: carried_name(trails, column) for column in columns}
    trails, without = trails.with_times() if TIME in names.values() else trails, None
    # Users are the units of evidence, so a few bots would make any gain look uncertain.
    if (heavy := heavy_users(trails)) and not heavy.are_regulars:
        trails, without = heavy.part_of(trails), str(heavy)
    sample, random = sample_trails(trails, SAMPLED_STEPS), np.random.default_rng(0)
    sample = _dealt_at_random(sample, random) if trails.weighted else sample
    nats = bits * math.log(2) * float((sample.steps * sample.weight).sum())
    found = (_given(sample, column, name, max(order, 1), nats, trails.labels) for column, name in names.items())
    return tuple(replace(given, without=without) for given in found)


def _dealt_at_random(sample: TrailSample, random: np.random.Generator) -> TrailSample:
    """Copies that are dealt evenly make the folds alike, so that noise in one is confirmed by the others."""
    first = np.flatnonzero(run_starts(sample.unit))
    copies = random.multinomial(np.add.reduceat(sample.weight, first), [1 / FOLDS] * FOLDS)
    row, fold = np.nonzero(copies)
    return replace(sample.take(first[row]), unit=np.arange(len(row)), fold=fold, weight=copies[row, fold])


def _given(sample: TrailSample, column: str, name: str, order: int, nats: float, labels: Sequence[str | None]) -> Given:
    values: Values = sample.carried[name]
    if column == DWELL:
        values = dwell_of(sample.carried[name], np.flatnonzero(sample.position == 0))
    # A step sees its current event's value. The first has no such event, and the second no dwell.
    places = np.flatnonzero(sample.position > (column == DWELL))
    values = np.asanyarray(values)[places - 1]
    trail = sample.trail[places]
    units = group(sample.unit[trail])
    binned = partial(Bins.of, column, values, most_values=MOST_VALUES, users=units.of_row)
    bins = binned(most_ranges=MOST_RANGES)
    bin_, copies = bins.bins_of(values), sample.weight[trail][units.first_row]
    if copies.sum() < FEWEST_UNITS or len(np.unique(sample.fold[trail] % FOLDS)) < 2:
        return Given(column, order, untested="there are too few users or trails")
    if bin_.min() == bin_.max():
        reason = {MISSING: "it is always missing", OTHER: "no two users share a value"}.get(bin_[0], "it never varies")
        return Given(column, order, untested=reason)

    history, weight = [states[places] for states in sample.history(order)], sample.weight[trail].astype(np.float64)
    steps = Steps.of(history, sample.state[places], sample.fold[trail], weight, bin_)
    histories, levels = chains(steps), _resolutions(bins, bin_)
    base, told = histories[-1], with_column(histories, levels)
    if bins.edges and column != DWELL:  # the numbers may be codes, whose order means nothing
        codes = binned(most_ranges=0)
        code = codes.bins_of(values)
        plausible = (code != OTHER).mean() > 0.5 and not any("." in value for value in codes.values)
        if plausible and (by_code := with_column(histories, [code])).loss < told.loss:
            bins, bin_, levels, told = codes, code, [code], by_code
    savings = _Savings(base.nats - told.nats, weight, units.of_row, copies)
    if savings.interval[0] > 0:
        # A column that only repeats the history can still smooth it better. Shuffled, it does that and no more.
        other = shuffled_within_history(steps, order, np.random.default_rng(0))
        placebo = with_column(histories, [level[other] for level in levels])
        savings = _Savings(placebo.nats - told.nats, weight, units.of_row, copies)

    (low, high), effects = savings.interval, _Effects(base, bins, bin_, labels)
    nats = max(nats, high)
    states = effects.at_states(*savings.by_state(history[0]), nats) if low > 0 else ()
    overall = effects.overall(savings.total / nats) if low > 0 else None
    interval, sampled = (low / nats, high / nats), sample.share < 1
    return Given(
        column, order, savings.total / nats, interval, low > 0, tuple(states), overall, round(weight.sum()), sampled
    )


def _resolutions(bins: Bins, bin_: Ints) -> list[Ints]:
    """The steps' bins with ranges joined into halves, quarters and so on, so that neighbours share evidence."""
    ranges = bin_ - bins.first_range
    sizes = [size for size in (16, 8, 4, 2) if size < len(bins.edges)]
    return [*(np.where(ranges < 0, bin_, bins.first_range + ranges // size) for size in sizes), bin_]


@dataclass(frozen=True)
class _Savings:
    """The nats that one copy of each step saves. The copies of units are independent."""

    nats: Floats
    weight: Floats
    unit: Ints
    copies: Ints  # of each unit

    @property
    def total(self) -> float:
        return float((self.nats * self.weight).sum())

    @property
    def interval(self) -> tuple[float, float]:
        surplus = sums_by(self.unit, self.nats - self.total / self.weight.sum())
        quantile = student_quantile(0.975, min(int(self.copies.sum()) - 1, 200))
        # A saving of n nats has a variance of about 2n, so none below 2·quantile² can be told from nothing.
        margin = quantile * math.sqrt(max(float((self.copies * surplus**2).sum()), 2 * abs(self.total)))
        return self.total - margin - SEARCH_NATS, max(self.total + margin, 2 * quantile**2)

    def by_state(self, state: Ints) -> tuple[Floats, Bools]:
        """What each state saves, and whether that is clearly something."""
        visitors = group(state, self.unit)
        owner, copies = state[visitors.first_row], self.copies[self.unit[visitors.first_row]]
        saved = sums_by(state, self.nats * self.weight)
        mean = saved / sums_by(state, self.weight).clip(1)
        variance = sums_by(owner, copies * sums_by(visitors.of_row, self.nats - mean[state]) ** 2)
        tested = np.flatnonzero(sums_by(owner, copies) >= FEWEST_UNITS)
        z = saved[tested] / np.sqrt(np.maximum(variance, 2 * np.abs(saved))[tested] + 1e-9)
        clear = np.zeros(len(saved), np.bool_)
        clear[tested] = q_values(np.array([math.erfc(x / math.sqrt(2)) / 2 for x in z])) <= FALSE_DISCOVERY_RATE
        return saved, clear


@dataclass(frozen=True)
class _Effects:
    """Finds the observed rates that differ most clearly from what history leads one to expect."""

    base: Forecast
    bins: Bins
    bin: Ints
    labels: Sequence[str | None]

    def at_states(self, saved: Floats, clear: Bools, nats: float) -> Iterator[Effect]:
        steps = self.base.steps
        for state in np.flatnonzero(clear)[np.argsort(-saved[clear], kind="stable")][:MOST_STATES].tolist():
            following = {o: to for o, to in enumerate(steps.target[state].tolist()) if to > 0} | {
                END: RESET,
                STAY: state,
            }
            rows = np.flatnonzero(steps.history[0] == state)
            if effect := self._clearest(rows, following, state, float(saved[state]) / nats):
                yield effect

    def overall(self, gain: float) -> Effect | None:
        return self._clearest(np.arange(len(self.bin)), {END: RESET, STAY: RESET}, RESET, gain)

    def _clearest(self, rows: Ints, following: dict[int, int], state: int, gain: float) -> Effect | None:
        steps, outcomes = self.base.steps, np.array(list(following))
        names, member = self._groups()
        bin_, weight, p = self.bin[rows], steps.weight[rows], self.base.p[:, outcomes][self.base.cells.of_row[rows]]
        n = member @ sums_by(bin_, weight, len(self.bins))
        observed, expected = (
            member @ np.stack([sums_by(bin_, weight * column, len(self.bins)) for column in x.T], axis=1)
            for x in (steps.outcome[rows, None] == outcomes, p)
        )
        rate, usual = observed / n.clip(1)[:, None], expected / n.clip(1)[:, None]
        z = (observed - expected) / np.sqrt(expected * (1 - usual) + 1) * (n >= FEWEST_STEPS)[:, None]
        z[OTHER] /= 10  # a named value says more
        high = z.argmax(axis=0)
        each = np.arange(len(outcomes))
        apart = (member @ member[high].T == 0) & (n >= FEWEST_STEPS)[:, None] & (rate < rate[high, each])
        low = np.where(apart, z, np.inf).argmin(axis=0)
        # Of two steps that mirror each other, going on is the one that people ask about.
        clarity = np.where(apart.any(axis=0), z[high, each] - z[low, each], 0) * np.where(outcomes == END, 0.8, 1)
        if clarity[best := int(clarity.argmax())] <= 0:
            return None
        one, other = ((names[g], float(rate[g, best]), round(n[g])) for g in (high[best], low[best]))
        outcome = int(outcomes[best])
        return Effect(self.labels[state], gain, self.labels[following[outcome]], *one, *other, outcome == STAY)

    def _groups(self) -> tuple[list[str], Floats]:
        """The names of each value and of each run of ranges, and [group, bin]: whether one holds the other."""
        bins, ranges = self.bins, range(self.bins.first_range, len(self.bins))
        runs = [(a, b) for a in ranges for b in ranges if a <= b and b - a < len(ranges) - 1]
        first, last = np.array([*((place, place) for place in range(bins.first_range)), *runs]).T[:, :, None]
        place = np.arange(len(bins))
        names = [*bins.labels[: bins.first_range], *(bins.span(*run) for run in runs)]
        return names, ((first <= place) & (place <= last)).astype(np.float64)
