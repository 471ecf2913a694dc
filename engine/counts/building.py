"""From a log to its trails: read, cut, group the states, filter, and account for every row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.counts.account import Account, Preparation, prepare
from trailchain.engine.counts.cutting import Cut, cut, nothing_left
from trailchain.engine.counts.rows import FOLDS
from trailchain.engine.counts.trails import FoldBy, Trails, state_type
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import SHAPING, ReadOptions, flag
from trailchain.engine.logs.reading import read_log
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.logs.times import instant, iso
from trailchain.engine.progress import stage
from trailchain.engine.store.finding import require_trails

MOST_STEPS = 2**53  # counts stay exact as floating-point numbers


def trails(log: Any, **options: Any) -> Trails:
    """Reads a log into trails. `log` is files, a glob, a folder, a frame or a list of lists."""
    if not isinstance(log, Trails):
        return build_trails(log, ReadOptions.of(options))
    if given := ReadOptions.of(options).given():
        raise TrailchainError(f"These trails are already read, so {', '.join(map(flag, given))} cannot apply.")
    return log


def trails_prepared_like(log: Any, preparation: Preparation, options: ReadOptions) -> Trails:
    """Reads a new log as an earlier one was prepared. `options` name its columns and override the earlier filters."""
    options.refuse(("map", "top_states"), "states are grouped as they were in the earlier log")
    if not isinstance(log, Trails):
        earlier = {name: value for name, value in preparation.options.items() if name in SHAPING - {"top_states"}}
        return build_trails(log, ReadOptions.of(earlier | options.given()), preparation)
    if log.preparation != preparation:
        raise TrailchainError("These trails were prepared in another way than the earlier log. Pass the log itself.")
    return trails(log, **options.given())


def build_trails(
    log: Any, options: ReadOptions, preparation: Preparation | None = None, *, windows: bool = False
) -> Trails:
    """With a `preparation`, states are grouped as they were for an earlier log."""
    require_trails(log, options)
    db = Database(options.memory_limit, options.threads)
    stage("reading")
    source = read_log(db, log, options)
    has_users = source.has_users
    if (options.since or options.until) and not source.timed:
        raise TrailchainError("--since and --until need times. Name the time column with --time.")

    raw = cut(db, source, options, windows=windows or source.tagged or source.valued)
    [(tied_share,)] = db.rows("trails/tied_share", trails=raw.table)
    fold_by: FoldBy = "user" if has_users and not source.weighted and _users_fill_folds(db, raw.table) else "trail"
    input_span = _span(db, raw) if options.since or options.until else None
    kept = _in_range(db, raw, options)
    preparation = preparation or prepare(options, _visits(db, kept) if options.top_states else {})
    kept = _filter(db, _relabel(db, kept, preparation.states_of(kept.labels)), options, source)
    if kept.dropped != raw.dropped:
        visited = _visits(db, kept)
        kept = _relabel(db, kept, [label if label in visited else None for label in kept.labels])

    [(rows, events, number, first, last, longest, heaviest)] = db.rows("trails/totals", trails=kept.table)
    if events + number > MOST_STEPS:
        raise TrailchainError(f"The weights add up to {events:,} events; the limit is {MOST_STEPS:,}.")
    account = Account(raw.rows, rows, events, number, len(kept.labels), kept.dropped, tuple(longest))
    if source.timed:
        account = replace(
            account, first_time=iso(first), last_time=iso(last), tied_share=tied_share, input_span=input_span
        )
    labels = [None, *kept.labels]
    return Trails(db, kept.table, labels, account, options, preparation, source.files, fold_by, has_users, heaviest > 1)


def _users_fill_folds(db: Database, table: str) -> bool:
    """The first rows nearly always settle it."""
    return any(
        db.rows("trails/filled_folds", trails=table, folds=FOLDS, limit=limit) == [(FOLDS,)] for limit in (2000, None)
    )


def _visits(db: Database, trails: Cut) -> dict[str, int]:
    return {trails.labels[state - 1]: visits for state, visits in db.rows("trails/visits", trails=trails.table)}


def _relabel(db: Database, trails: Cut, new_labels: Sequence[str | None]) -> Cut:
    """Renames each state, merging those that get one name. None marks a state that no trail visits."""
    labels = sorted({label for label in new_labels if label is not None})
    if labels == new_labels:
        return replace(trails, labels=labels)
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels, 1)}
    mapping = db.constants([0, *(numbers.get(label, 0) for label in new_labels)], state_type(len(labels)))
    return replace(_step(db, trails, "trails/relabelled", mapping=mapping), labels=labels)


def _span(db: Database, trails: Cut) -> tuple[str, str]:
    [(first, last)] = db.execute(f"select min(start_time), max(end_time) from {trails.table}")
    return iso(first), iso(last)


def _in_range(db: Database, trails: Cut, options: ReadOptions) -> Cut:
    if not (options.since or options.until):
        return trails
    since = instant(options.since, "--since") if options.since else None
    until = instant(options.until, "--until") if options.until else None
    return _step(db, trails, "trails/in_range", "outside --since and --until", since=since, until=until)


def _filter(db: Database, trails: Cut, options: ReadOptions, source: Events | Paths) -> Cut:
    if options.drop_self_loops:
        shape = {"row_is_event": isinstance(source, Events), "tagged": source.tagged, "valued": source.valued}
        trails = _step(db, trails, "trails/without_self_loops", "self-loop", **shape)
    if options.min_length:
        trails = _step(db, trails, "trails/long_enough", "short trail", min_length=options.min_length)
    return trails


def _step(db: Database, trails: Cut, template: str, reason: str | None = None, **values: Any) -> Cut:
    """Replaces the table with the template's result, and puts the rows that went missing down to `reason`."""
    table = db.table(template, trails=trails.table, **values)
    db.drop(trails.table)
    [(rows,)] = db.execute(f"select coalesce(sum(source_rows), 0) from {table}")
    lost = trails.rows - sum(trails.dropped.values()) - rows
    dropped = trails.dropped | {reason: lost} if reason and lost else trails.dropped
    if not rows:
        raise nothing_left(dropped)
    return replace(trails, table=table, dropped=dropped)
