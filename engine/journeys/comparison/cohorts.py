"""The groups that `compare` sets side by side: two logs, two periods or the values of a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.times import instant
from trailchain.engine.counts.building import build_trails, trails
from trailchain.engine.counts.count import counts_of
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.provenance import comparable, provenance_of
from trailchain.engine.counts.relabelling import relabelled
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.journeys.members import Members
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.logs.relations import Events
from trailchain.engine.store.finding import saved_files
from trailchain.engine.trails.account import Account, Preparation
from trailchain.engine.trails.trails import Trails

Unit = Literal["user", "trail", "user fold", "trail fold"]
MOST_COHORTS = 50
NO_TAG = "(missing)"


@dataclass(frozen=True)
class Cohort:
    """Counts do not know their users."""

    name: str
    trails: int
    users: int | None


@dataclass(frozen=True)
class Cohorts:
    """A row holds the steps of one copy of a unit in one cohort. Its `fold` numbers the unit."""

    groups: Sequence[Cohort]
    inputs: Sequence[Account]
    labels: Sequence[str | None]
    unit: Unit
    rows: CountRows
    cohort: Ints  # of each row
    copies: Ints  # of each row


def within(read: Trails, split: str | None, order: int) -> Cohorts:
    """The trails before and from `split`, or else by their tag."""
    db = read.db
    values: dict[str, Any]
    if split is not None:
        if read.account.first_time is None:
            raise TrailchainError("--split needs times. Name the time column with --time.")
        names, values = [f"before {split}", f"from {split}"], {"split": instant(split, "--split")}
    elif "tag" not in db.columns(read.relation):
        raise TrailchainError("There is nothing to compare with. Name a second log, or give --by or --split.")
    else:
        tags = [tag for (tag,) in db.rows("journeys/tags", trails=read.relation, limit=MOST_COHORTS + 1)]
        if len(tags) > MOST_COHORTS:
            raise TrailchainError(f"--by gives more than {MOST_COHORTS} groups. Use an expression with fewer values.")
        names = [NO_TAG if tag is None else tag for tag in tags]
        values = {"split": None, "names": db.constants(tags, "varchar")}
    grouped = replace(read, relation=db.view("journeys/cohorts", trails=read.relation, **values))
    return _of_members(read, Members.of(grouped, cohort="cohort"), names, order)


def between(logs: Sequence[Any], order: int | None, default_order: int, options: dict[str, Any]) -> Cohorts:
    """Two logs or counts. States are grouped as they are in the first."""
    names = _names(logs)
    if any(isinstance(log, Counts) or saved_files(log) for log in logs):
        return _between_counts(logs, names, order, default_order, options)
    first = trails(logs[0], **options)
    if isinstance(logs[1], Trails):
        second = trails(logs[1], **options)
    else:  # what the first log's format filled in does not hold for a log of another format
        given = first.options if first is logs[0] else ReadOptions.of(options)
        second = build_trails(logs[1], given, first.preparation)
    _check_alike(*(replace(read.preparation, options=read.options.shaping()) for read in (first, second)))
    _check_sessions((first, second), names)
    by_user = all(read.has_users and not read.weighted for read in (first, second))
    return _joined(
        [
            _of_members(read, Members.of(read, by_user=by_user), [name], order or default_order)
            for read, name in zip((first, second), names, strict=True)
        ]
    )


def _between_counts(
    logs: Sequence[Any], names: Sequence[str], order: int | None, default_order: int, options: dict[str, Any]
) -> Cohorts:
    first = counts_of(logs[0], order, options)
    second = counts_of(logs[1], order, options | {"top_states": None})
    if options.get("top_states") and second.preparation.groupings != first.preparation.groupings:
        kept = Preparation({"top_states": options["top_states"]}, first.preparation.groupings[-1:])
        second = relabelled(second, kept)
    _check_alike(first.preparation, second.preparation)
    sessions = {provenance_of(counts).read_with.get("session") for counts in (first, second)}
    if len(sessions - {None}) > 1:
        raise _unlike("--session")
    order = order or min(default_order, first.max_order, second.max_order)
    if not order or None in (first.fold_by, second.fold_by):
        raise TrailchainError("These counts have no folds or no history to compare. Count the logs again.")
    unit: Unit = "user fold" if first.fold_by == second.fold_by == "user" else "trail fold"
    parts = []
    for counts, name in zip((first, second), names, strict=True):
        rows, cohort = counts.at_order(order).rows(), Cohort(name, counts.account.trails, None)
        zeros = np.zeros(len(rows), np.int64)
        parts.append(Cohorts([cohort], [counts.account], counts.labels, unit, rows, zeros, zeros + 1))
    return _joined(parts)


def _of_members(read: Trails, members: Members, names: Sequence[str], order: int) -> Cohorts:
    roster, rows = members.roster(), members.steps(order)
    members.drop()
    groups = [
        Cohort(name, int(roster.trails[own].sum()), int(own.sum()) if members.by_user else None)
        for number, name in enumerate(names)
        for own in [roster.cohort == number]
    ]
    member = rows.fold
    rows = replace(rows, fold=roster.unit[member])
    return Cohorts(
        groups, [read.account], read.labels, members.noun, rows, roster.cohort[member], roster.weight[member]
    )


def _joined(parts: Sequence[Cohorts]) -> Cohorts:
    """Users and folds keep their numbers, which pairs them. Trails of different logs have nothing in common."""
    labels = [None, *sorted({label for part in parts for label in part.labels if label is not None})]
    number = {label: state for state, label in enumerate(labels)}
    columns = []
    for cohort, part in enumerate(parts):
        rows, state = part.rows, np.array([number[label] for label in part.labels], np.int32)
        unit = rows.fold.astype(np.int64) * 2 + cohort if part.unit == "trail" else rows.fold
        states = [state[column] for column in (*rows.history, rows.next)]
        columns.append([*states, unit, rows.n, part.cohort + cohort, part.copies])
    *history, following, unit, n, cohorts, copies = map(np.concatenate, zip(*columns, strict=True))
    groups, inputs = [part.groups[0] for part in parts], [part.inputs[0] for part in parts]
    return Cohorts(
        groups, inputs, labels, parts[0].unit, CountRows(tuple(history), following, unit, n), cohorts, copies
    )


def _names(logs: Sequence[Any]) -> list[str]:
    if all(isinstance(log, str | Path) for log in logs):
        for names in ([Path(log).name for log in logs], list(map(str, logs))):
            if names[0] != names[1]:
                return names
    return ["first", "second"]


def _check_alike(first: Preparation, second: Preparation) -> None:
    names = sorted(first.options.keys() | second.options.keys())
    unlike = [flag(n) for n in names if comparable(n, first.options.get(n)) != comparable(n, second.options.get(n))]
    if unlike or first.groupings != second.groupings:
        raise _unlike(", ".join(unlike) or "their states are grouped differently")


def _check_sessions(logs: Sequence[Trails], names: Sequence[str]) -> None:
    """A session column is found by its name, so it may cut the trails of one log and not those of the other."""
    if all(isinstance(read.source, Events) for read in logs):
        cut = [bool(read.db.rows("journeys/any_session", trails=read.relation)) for read in logs]
        if cut[0] != cut[1]:
            raise _unlike(
                f"only {names[cut.index(True)]} has sessions",
                "Give both a session column of the same name, or use --session none, with --gap to cut the trails.",
            )


def _unlike(cause: str, remedy: str = "Read both with the same options.") -> TrailchainError:
    return TrailchainError(
        f"The two were prepared differently ({cause}), which would show as a difference in behaviour. {remedy}"
    )
