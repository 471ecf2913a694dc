"""The steps that turn cut trails into the trails that are counted. Each keeps the account of rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.times import instant
from trailchain.engine.counts.cutting import Cut, nothing_left
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import CONVERSION, Events, Paths
from trailchain.engine.trails.account import Preparation
from trailchain.engine.trails.trails import state_type


def visits(db: Database, trails: Cut) -> dict[str, int]:
    return {trails.labels[state - 1]: number for state, number in db.rows("trails/visits", trails=trails.table)}


def relabelled(db: Database, trails: Cut, preparation: Preparation) -> Cut:
    return _renamed(db, trails, preparation.states_of(trails.labels))


def without_unvisited(db: Database, trails: Cut) -> Cut:
    visited = visits(db, trails)
    return _renamed(db, trails, [label if label in visited else None for label in trails.labels])


def _renamed(db: Database, trails: Cut, new_labels: Sequence[str | None]) -> Cut:
    """Renames each state, merging those that get one name. None marks a state that no trail visits."""
    labels = sorted({label for label in new_labels if label is not None})
    if labels == new_labels:
        return replace(trails, labels=labels)
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels, 1)}
    mapping = db.constants([0, *(numbers.get(label, 0) for label in new_labels)], state_type(len(labels)))
    return replace(_step(db, trails, "trails/relabelled", mapping=mapping), labels=labels)


def split_at_outside(db: Database, trails: Cut, source: Paths, mapping: Preparation, outside: Sequence[str]) -> Cut:
    if not outside:
        return trails
    names = zip(trails.labels, mapping.states_of(trails.labels), strict=True)
    states = [state for state, both in enumerate(names, 1) if not set(outside).isdisjoint(both)]
    return _step(db, trails, "trails/split_at_outside", "outside", outside=states, valued=source.valued)


def in_range(db: Database, trails: Cut, options: ReadOptions) -> Cut:
    if not (options.since or options.until):
        return trails
    since = instant(options.since, "--since") if options.since else None
    until = instant(options.until, "--until") if options.until else None
    return _step(db, trails, "trails/in_range", "outside --since and --until", since=since, until=until)


def without_repeats(db: Database, trails: Cut, source: Events | Paths, reason: str) -> Cut:
    shape = {"row_is_event": isinstance(source, Events), "tagged": source.tagged, "valued": source.valued}
    return _step(db, trails, "trails/without_self_loops", reason, **shape)


def filtered(db: Database, trails: Cut, source: Events | Paths, options: ReadOptions) -> Cut:
    if options.drop_self_loops:
        trails = without_repeats(db, trails, source, "self-loop")
    if options.min_length:
        # Were the added state counted, converting trails would pass more easily than the rest.
        added = trails.labels.index(CONVERSION) + 1 if CONVERSION in trails.labels else None
        trails = _step(db, trails, "trails/long_enough", "short trail", min_length=options.min_length, added=added)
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
