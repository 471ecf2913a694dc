"""Orders a log's events, cuts them into trails and numbers the states."""

import math
from dataclasses import dataclass

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import literal
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage
from trailchain.engine.base.times import duration
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.trails.trails import state_type

STATE_BITS = 24
MOST_STATES = 2**STATE_BITS - 1
# DuckDB cannot spill a list that it is still building, so users are taken in shards that fit in memory.
BYTES_PER_EVENT = 60
EVENTS_SAMPLED_FOR_TIES = 250_000


@dataclass(frozen=True)
class Cut:
    """Trails as they stand before any filter. `labels[i]` is the name of state i + 1."""

    table: str
    labels: list[str]
    rows: int
    dropped: dict[str, int]


def cut(db: Database, log: Events | Paths, options: ReadOptions, *, windows: bool = False) -> Cut:
    """`windows` insists on the portable window functions where the packed spelling would do."""
    if isinstance(log, Paths):
        return _encode(db, log.relation, log.names, has_ties=False)
    if options.gap is not None and not log.timed:
        raise TrailchainError("--gap needs times. Name the time column with --time.")
    gap = None if options.gap is None else duration(options.gap, "--gap")
    if windows or log.weighted or options.referrer or options.outside:
        return _cut_with_windows(db, log, options, gap)
    return _cut_packed(db, log, gap)


def _cut_packed(db: Database, log: Events, gap: int | None) -> Cut:
    rows, dropped = _tally(db, log.relation, lists=False)
    # Working out `dropped` again in every scan is a waste when it is known to be null.
    events = log.relation if dropped else db.view("trails/all_kept", events=log.relation)
    states, labels = _dictionary(db, events, lists=False)
    stage("ordering events")
    if log.order_keys:
        events = db.table("trails/ranked_events", events=events, order_keys=log.order_keys)
    values = {
        "events": events,
        "states": states,
        "state_bits": STATE_BITS,
        "state_type": state_type(len(labels)),
        "timed": log.timed,
        "gap": gap,
        "tie_sampling": math.ceil(rows / EVENTS_SAMPLED_FOR_TIES),
    }
    table = db.table_in_shards("trails/cut_packed", rows * BYTES_PER_EVENT, **values)
    if log.order_keys:
        db.drop(events)
    return Cut(table, labels, rows, dropped)


def _cut_with_windows(db: Database, log: Events, options: ReadOptions, gap: int | None) -> Cut:
    rows, dropped = _tally(db, log.relation, lists=False)
    stage("ordering events")
    values = {
        "events": log.relation,
        "order_keys": log.order_keys,
        "gap": gap,
        "has_referrer": bool(options.referrer),
        "outside": options.outside,
        "tagged": log.tagged,
        "valued": log.valued,
    }
    paths = db.table_in_shards("trails/cut", 5 * rows * BYTES_PER_EVENT, **values)
    encoded = _encode(db, paths, (), has_ties=log.timed, dropped_before=dropped)
    db.drop(paths)
    return Cut(encoded.table, encoded.labels, rows, encoded.dropped)


def _encode(
    db: Database, paths: str, names: tuple[str, ...], *, has_ties: bool, dropped_before: dict[str, int] | None = None
) -> Cut:
    rows, dropped = _tally(db, paths, dropped_before, lists=True)
    states, labels = _dictionary(db, paths, lists=True)
    enum = db.name("state")
    if names:
        legend = {str(number): name for number, name in enumerate(names, 1)}
        labels.sort(key=lambda label: legend.get(label, label))
        members, labels = ", ".join(map(literal, labels)), [legend.get(label, label) for label in labels]
    else:
        members = f"select label from {states} order by id"
    db.execute(f"create type {enum} as enum ({members})")
    table = db.table("trails/encoded", paths=paths, enum=enum, state_type=state_type(len(labels)), has_ties=has_ties)
    return Cut(table, labels, rows, dropped)


def _tally(
    db: Database, relation: str, dropped_before: dict[str, int] | None = None, *, lists: bool
) -> tuple[int, dict[str, int]]:
    """Rows read, and rows dropped by reason."""
    tally = dict(db.rows("trails/dropped", relation=relation, lists=lists))
    rows = sum(tally.values())
    kept = tally.pop(None, 0)
    dropped = (dropped_before or {}) | tally
    if not kept:
        raise nothing_left(dropped)
    return rows, dropped


def nothing_left(dropped: dict[str, int]) -> TrailchainError:
    if not dropped:
        return TrailchainError("The log is empty: it has no rows of data. Name a log that holds events.")
    reasons = ", ".join(f"{rows:,} ({reason})" for reason, rows in dropped.items())
    return TrailchainError(f"Nothing is left: every row was dropped: {reasons}. Check the columns and the filters.")


def _dictionary(db: Database, relation: str, *, lists: bool) -> tuple[str, list[str]]:
    states = db.table("trails/dictionary", relation=relation, lists=lists)
    [(size,)] = db.execute(f"select count(*) from {states}")
    if size > MOST_STATES:
        raise TrailchainError(f"The log has {size:,} states; the limit is {MOST_STATES:,}. Is --state an id column?")
    [(labels,)] = db.execute(f"select list(label order by id) from {states}")
    return states, labels
