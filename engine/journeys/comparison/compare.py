"""`compare`: where behaviour differs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from trailchain.engine.base.api import public
from trailchain.engine.base.arrays import Floats, group
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import Moment, ReadOptions, Tagged, parsed
from trailchain.engine.base.progress import stage
from trailchain.engine.base.ranges import check_whole
from trailchain.engine.base.text import plural
from trailchain.engine.counts.merge import allowances
from trailchain.engine.counts.rows import HIGHEST_ORDER
from trailchain.engine.counts.tree import ContextTree, grow_tree
from trailchain.engine.journeys.comparison.cohorts import DEFAULT_ORDER, Cohort, Cohorts, between, within
from trailchain.engine.journeys.comparison.differences import Differences, Tally, q_values
from trailchain.engine.journeys.comparison.result import Change, Comparison, ContextChange
from trailchain.engine.logs.kinds import Log
from trailchain.engine.trails.plan import COLUMNS
from trailchain.engine.trails.trails import Trails, trails_of

SMALLEST_GROUP = 20


@public
def compare(
    log: Log,
    other: Log = None,
    *,
    by: str | None = None,
    split: Moment = None,
    order: int | None = None,
    false_discovery_rate: float = 0.05,
    allow: Sequence[str] = (),
    **options: Unpack[Tagged],
) -> Comparison:
    """Finds the transitions that differ, after histories of up to `order` states (2 by default).

    It compares `other` with `log`, the values of the column `by`, or the trails from the time `split` on with those
    before. Two logs may be Counts or saved counts. Trails that were read with `tag` are compared by it.
    `false_discovery_rate` is the share of false alarms allowed. `allow` names columns that may differ, such as "time".
    """
    if order is not None:
        check_whole("order", order, 1, HIGHEST_ORDER)
    if not 0 < false_discovery_rate < 1:
        raise TrailchainError(f"--false-discovery-rate must be between 0 and 1, not {false_discovery_rate}.")
    if sum(choice is not None for choice in (other, by, split, options.get("tag"))) > 1:
        raise TrailchainError("Compare in one way at a time: a second log, --by or --split.")
    reading = ReadOptions.of({**options, "tag": by or options.get("tag")})
    if other is not None:
        cohorts = between([log, other], order, reading, allowances(allow, COLUMNS))
    elif allow:
        raise TrailchainError("--allow cannot apply: there is only one log.")
    else:
        moment = None if split is None else parsed("split", Moment, split)
        cohorts = within(_tagged(log, reading), moment, order or DEFAULT_ORDER)
    stage("testing each transition")
    return _compared(cohorts, false_discovery_rate)


def _tagged(log: Log, options: ReadOptions) -> Trails:
    try:
        return trails_of(log, options)
    except TrailchainError as error:
        raise TrailchainError(error.message.replace("--tag", "--by")) from error


def _compared(cohorts: Cohorts, rate: float) -> Comparison:
    cohorts, large = _large_enough(cohorts)
    tree = grow_tree(cohorts.rows)
    found = list(_tests(cohorts, tree, large[1:] if len(large) == 2 else large))
    p_values = np.concatenate([differences.p_value for _, _, differences in found])
    if not len(p_values):
        raise TrailchainError(
            "There is too little data to compare: too few on each side visit any state that has several ways out. "
            "Use more data, or group the states with --map or --top-states."
        )
    sizes = np.cumsum([len(differences.p_value) for _, _, differences in found])
    changes = [
        change
        for (order, cohort, differences), q in zip(found, np.split(q_values(p_values), sizes[:-1]), strict=True)
        for change in _changes(cohorts, tree, order, cohorts.groups[cohort].name, differences, q, rate)
    ]
    changes.sort(key=lambda change: (-round(change.z, 9), -change.difference))
    leading, echoes = _split_echoes(changes)
    return Comparison(
        inputs=tuple(cohorts.inputs),
        groups=tuple(cohorts.groups[cohort] for cohort in large),
        left_out=tuple(one for cohort, one in enumerate(cohorts.groups) if cohort not in large),
        unit=cohorts.unit,
        order=len(cohorts.rows.history),
        false_discovery_rate=rate,
        tested=len(p_values),
        different=bool(changes),
        transitions=tuple(leading),
        contexts=tuple(ContextChange.of(leading)),
        echoes=tuple(echoes),
    )


def _large_enough(cohorts: Cohorts) -> tuple[Cohorts, list[int]]:
    def size(one: Cohort) -> int:
        return one.trails if one.users is None else one.users

    large = [cohort for cohort, one in enumerate(cohorts.groups) if size(one) >= SMALLEST_GROUP]
    if len(cohorts.groups) == 1:
        raise TrailchainError(f"Every trail is in the group {cohorts.groups[0].name!r}. Choose another --by.")
    if len(large) < 2:
        noun = "user" if cohorts.unit == "user" else "trail"
        small = [f"{one.name!r} has {plural(size(one), noun)}" for one in cohorts.groups if size(one) < SMALLEST_GROUP]
        raise TrailchainError(
            f"There is too little data to compare: {', '.join(small[:5])}{', …' if small[5:] else ''}. "
            f"Two groups must each have at least {SMALLEST_GROUP}."
        )
    if len(large) == len(cohorts.groups):
        return cohorts, large
    rows = np.flatnonzero(np.isin(cohorts.cohort, large))
    return replace(
        cohorts, rows=cohorts.rows.take(rows), cohort=cohorts.cohort[rows], copies=cohorts.copies[rows]
    ), large


def _tests(cohorts: Cohorts, tree: ContextTree, compared: Sequence[int]) -> Iterator[tuple[int, int, Differences]]:
    unit = group(cohorts.rows.fold).of_row
    for order, transition in enumerate(tree.transitions_by_order(), 1):
        level = tree.levels[order]
        padded = tree.padded(order)
        tally = Tally(cohorts, level, transition, unit)
        for cohort in compared:
            yield order, cohort, tally.differences(cohort, ~padded)


def _changes(
    cohorts: Cohorts, tree: ContextTree, order: int, name: str, found: Differences, q: Floats, rate: float
) -> Iterator[Change]:
    rows = np.flatnonzero(q <= rate)
    transition = found.transition[rows]
    states = tree.history_columns(order, tree.levels[order].context[transition])
    figures = (found.steps, found.share, found.baseline, found.margin, found.distance, found.z, found.p_value, q)
    columns = [*states, tree.levels[order].next[transition], *(figure[rows] for figure in figures)]
    for row in zip(*(column.tolist() for column in columns), strict=True):
        *history, following = (cohorts.labels[state] for state in row[: order + 1])
        yield Change.of(name, history, following, *row[order + 1 :])


def _split_echoes(changes: Sequence[Change]) -> tuple[list[Change], list[Change]]:
    """One change shows at several lengths of history. The clearest leads, and the others echo it."""
    leading: list[Change] = []
    echoes: list[Change] = []
    suffixes: set[Any] = set()  # of the leading changes
    exact: dict[Any, Change] = {}
    for change in changes:
        kind = change.group, change.next, change.difference > 0
        own, *shorter = ((kind, *change.history[start:]) for start in range(len(change.history)))
        reach = 1.5 * (change.difference_high - change.difference)
        if own in suffixes or any(
            abs(exact[key].difference - change.difference) < reach for key in shorter if key in exact
        ):
            echoes.append(change)
            continue
        leading.append(change)
        exact[own] = change
        suffixes.update(shorter)
    return leading, echoes
