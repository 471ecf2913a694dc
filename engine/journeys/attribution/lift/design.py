"""What the model of a step may know: how long the journey has gone on, and which states it has seen."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, join_columns, spans, sums_by
from trailchain.engine.journeys.attribution.lift.steps import ADVANCES, AT_GOAL, Steps
from trailchain.engine.models.goal.histories import Histories

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NOBODY = -1
DETAILED_STATES, PAIRED_STATES = 40, 5
FEW_RETURNS, FEWEST_FOR_TYPICAL = 0.02, 3
MOST_REPEATS = 8
EXACT_LENGTHS, LENGTH_RATIO = 20, 1.15  # longer ones are pooled, each pool this much longer than the last
BASELINE_SPREAD, STATE_SPREAD, NO_SPREAD = 3.0, 1.0, 0.02  # of log-odds, before any data


@dataclass(frozen=True)
class Design:
    """A row for each step. A column belongs to the state that is one of its two `owners`, or to NOBODY.

    Every model has the columns that are not `optional`: the baseline, and whether the journey has seen each state.
    The optional ones say how it saw a state: just now, one step ago, first, how often, before its last conversion, how
    long into the journey, or with which other.

    If journeys hardly ever come back to a state, their length is the number of states that they saw, and the log
    cannot tell an effect of length from one that all states share. Their columns are then `floating`, and the typical
    one is taken to have no effect. Where too few states occur for one to be typical, length is taken to have none.
    """

    matrix: "csr_array"
    owners: Ints
    optional: Bools
    floating: Bools
    of_length: Bools
    of_time_in_stage: Bools

    @classmethod
    def of(cls, steps: Steps, states: Ints) -> "Design":
        """`states` are those that get columns, the most important first."""
        from scipy.sparse import csr_array

        journeys, trails, rows = steps.journeys, steps.trails, np.arange(len(steps.stage))
        rank = np.full(len(steps.way), len(states))
        rank[states] = np.arange(len(states))
        rank, details = rank[trails.state], states[:DETAILED_STATES]
        known, detailed = rank < len(states), rank < len(details)
        cells, columns, width = [], [], 0

        def add(row: Ints, column: Ints, owner: Ints, optional: bool, value: Floats | None = None) -> None:
            nonlocal width
            ones = np.ones(len(row))
            cells.append((row.astype(np.int32), (column + width).astype(np.int32), ones if value is None else value))
            owners = np.broadcast_to(owner, (2, owner.shape[-1]))
            columns.append((owners, np.full(owners.shape[1], optional)))
            width += owners.shape[1]

        def baseline(row: Ints, column: Ints, value: Floats | None = None) -> list[int]:
            start = width
            add(row, column, np.full(column.max(initial=0) + 1, NOBODY), False, value)
            return list(range(start, width))

        def lasting(within: Histories, marked: Bools) -> tuple[Ints, Ints]:
            left = within.left[marked]
            return spans(rows[marked], left), np.repeat(rank[marked], left)

        later, again = rows[steps.stage > 0], rows[np.repeat(steps.at_goal[journeys.starts], journeys.events)]
        baseline(rows, np.zeros_like(rows))
        baseline(again, np.zeros_like(again))
        lengths = baseline(rows, np.zeros_like(rows), np.log(trails.length))
        lengths += baseline(later, _pooled(journeys.length[later]))
        times = baseline(rows, _pooled(steps.time_in_stage))
        seen_at, seen = lasting(journeys, known & (journeys.repeats == 1))
        add(seen_at, seen, states, False)

        add(rows[detailed], rank[detailed], details, True)
        add(rows[followed := detailed & (journeys.left > 1)] + 1, rank[followed], details, True)
        add(*lasting(journeys, detailed & (journeys.length == 1)), details, True)
        add(*lasting(journeys, detailed & (journeys.repeats > 1) & (journeys.repeats <= MOST_REPEATS)), details, True)
        first = detailed & (trails.repeats == 1)
        after = (trails.left - journeys.left)[first]
        add(spans((rows + journeys.left)[first], after), np.repeat(rank[first], after), details, True)

        at, which = seen_at[seen < len(details)], seen[seen < len(details)]
        add(at, which, details, True, np.log(journeys.length[at]))
        strongest = _strongest(steps, seen_at, seen)
        has = {one: np.bincount(seen_at[seen == one], minlength=len(rows)) > 0 for one in strongest}
        for pair in combinations(strongest, 2):
            add(both := rows[has[pair[0]] & has[pair[1]]], np.zeros_like(both), states[list(pair), None], True)

        (row, column, value), (owners, optional) = join_columns(cells), join_columns(columns)
        returns = np.average(journeys.repeats > 1, weights=steps.weight)
        floating = (owners[0] != NOBODY) & ~optional & ~steps.way[owners[0]] & (returns < FEW_RETURNS)
        matrix = csr_array((value, (row, column)), shape=(len(rows), width))
        return cls(matrix, owners, optional, floating, *(np.isin(np.arange(width), own) for own in (lengths, times)))

    @property
    def has_typical_state(self) -> bool:
        return bool(self.floating.sum() >= FEWEST_FOR_TYPICAL)

    def penalty(self, steps: Steps, rows: Ints) -> Floats:
        """[2, column], for the steps of one stage."""
        spread = np.tile(np.where(self.owners[0] == NOBODY, BASELINE_SPREAD, STATE_SPREAD), (2, 1))
        spread[:, 0] *= 10  # or the columns of length would take a share of the constant
        detours = rows[~steps.way[steps.trails.state[rows]]]
        visits = sums_by(steps.trails.state[detours], steps.weight[detours])
        returns = steps.weight[detours] @ (steps.journeys.repeats[detours] > 1)
        few = FEW_RETURNS * visits.sum()
        if returns < few and np.count_nonzero(visits > few) < FEWEST_FOR_TYPICAL:
            spread[ADVANCES, self.of_time_in_stage] = NO_SPREAD
        if self.floating.any() and not self.has_typical_state:
            spread[ADVANCES, self.of_length] = NO_SPREAD
        return np.asarray(spread**-2)


def _strongest(steps: Steps, seen_at: Ints, seen: Ints) -> list[int]:
    """The states after which advances differ most clearly from those of all steps as far into their stage."""
    alike = group(steps.stage - AT_GOAL, _pooled(steps.time_in_stage)).of_row
    advanced = steps.weight * (steps.outcome == ADVANCES)
    rate = (sums_by(alike, advanced) / sums_by(alike, steps.weight))[alike]
    excess = sums_by(seen, (advanced - steps.weight * rate)[seen_at])
    variance = sums_by(seen, (steps.weight * rate * (1 - rate))[seen_at]) + 1
    return list(np.argsort(-(excess**2) / variance, kind="stable")[:PAIRED_STATES])


def _pooled(length: Ints) -> Ints:
    beyond = np.log(np.maximum(length / EXACT_LENGTHS, 1)) / np.log(LENGTH_RATIO)
    return np.asarray(np.minimum(length, EXACT_LENGTHS) - 1 + np.ceil(beyond), np.int64)
