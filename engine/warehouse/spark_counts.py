"""Trails and counts built by Spark's executors. Only the states' labels, some totals and the counts come back."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.spark import Cluster, session_of, working_on
from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage
from trailchain.engine.base.times import instant, iso
from trailchain.engine.counts.building import MOST_STEPS
from trailchain.engine.counts.counts import Counts, packed_name
from trailchain.engine.counts.cutting import MOST_STATES, nothing_left
from trailchain.engine.counts.relabelling import added_up
from trailchain.engine.counts.rows import FOLDS, RESET, layout
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.store.finding import is_spark_frame
from trailchain.engine.trails.account import Account, Preparation, prepare
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import FoldBy, state_type
from trailchain.engine.warehouse import pipeline
from trailchain.engine.warehouse.spark_log import SparkEvents, read_events

# The last two limit the work that follows, on the counts.
_BESIDES_SQL = ("engine", "map", "top_states", "memory_limit", "threads")


class _Totals(NamedTuple):
    rows: int
    events: Any
    trails: Any
    first: int
    last: int
    longest: list[int]
    ties: int
    folds: int


@dataclass(frozen=True)
class _Trails:
    """`labels[i]` is the name of state i + 1."""

    view: str
    labels: list[str]
    totals: _Totals
    dropped: dict[str, int]


def count_on_spark(log: Any, order: int, options: ReadOptions, *, folded: bool) -> Counts:
    if options.engine == "duckdb":
        raise TrailchainError("--engine duckdb cannot read a Spark frame. Leave it out, or pass frame.toArrow().")
    pipeline.check_portable(options, "--engine spark", _BESIDES_SQL)
    db = Database(options.memory_limit, options.threads)
    mapping = prepare(replace(options, top_states=None), {})
    stage("starting Spark")
    with working_on(session_of(log if is_spark_frame(log) else None)) as cluster:
        events = read_events(cluster, log, options)
        raw = _cut(cluster, events, mapping, options)
        kept = _relabelled(cluster, _filtered(cluster, raw, pipeline.range_filters(options)), mapping)
        visits = _visits(cluster, kept) if options.map or options.top_states else {}
        later = mapping.top_states(options.top_states, visits) if options.top_states else Preparation()
        kept = _filtered(cluster, _relabelled(cluster, kept, later), pipeline.shape_filters(options))
        account = _account(raw, kept, events, options)
        fold_by: FoldBy = "user" if raw.totals.folds == FOLDS and not options.weight else "trail"
        table = _counted(cluster, db, kept, order, fold_by if folded else None)
    every = [None, *kept.labels]
    labels = [None, *(every[state] for state, _ in sorted(db.rows("store/visits", counts=table)))]
    if labels != every:
        visited = set(labels)
        table = added_up(db, [(table, [label if label in visited else None for label in every], 0)], labels, order)
    unmapped = visits.get(OTHER, 0) / sum(visits.values()) if options.map else None
    account, preparation = replace(account, states=len(labels) - 1, unmapped_share=unmapped), mapping.then(later)
    return Counts(db, table, order, labels, account, options, preparation, fold_by if folded else None, events.files)


def _cut(cluster: Cluster, events: SparkEvents, mapping: Preparation, options: ReadOptions) -> _Trails:
    import pyarrow as pa

    stage("reading")
    shape = {"events": events.view, "has_referrer": bool(options.referrer)}
    census = cluster.rows("spark/census", **shape)
    dropped = dict(sorted((reason, rows) for reason, _, rows in census if reason))
    labels = sorted(label for _, label, _ in census if label is not None)
    if not labels:
        raise nothing_left(dropped)
    if len(labels) > MOST_STATES:
        raise TrailchainError(f"The log has over {MOST_STATES:,} states, which is the limit. Is --state an id column?")
    dictionary = pa.table({"label": labels, "id": pa.array(range(1, len(labels) + 1), pa.int32())})
    states = cluster.register(cluster.session.createDataFrame(dictionary), "states")

    stage("ordering events")
    encoded = cluster.view("spark/encoded", states=states, order_keys=events.order_keys, **shape)
    values = pipeline.cut_values(options, events.order_keys)
    names = zip(labels, mapping.states_of(labels), strict=True)
    values["outside"] = [state for state, both in enumerate(names, 1) if not set(options.outside).isdisjoint(both)]
    template = "trails/cut" if options.referrer or options.weight or values["outside"] else "spark/cut_sorted"
    cut = cluster.cached(template, sum(rows for *_, rows in census), events=encoded, **values)
    whole = _Totals(*cluster.rows("spark/totals", trails=cut, raw=True, folds=FOLDS)[0])
    if whole.ties and not events.ordered:
        raise TrailchainError(
            f"{whole.ties:,} events have the same time as the one before, and a frame's rows have no order of their "
            "own. Name a column that orders equal times with --order-by."
        )
    trails = _Trails(cut, labels, whole, dropped)
    if not values["outside"]:
        return trails
    inside = _filtered(cluster, trails, [pipeline.Filter("warehouse/kept", "outside", {"refuse_ties": False})])
    return replace(inside, totals=inside.totals._replace(ties=whole.ties, folds=whole.folds))


def _filtered(cluster: Cluster, trails: _Trails, filters: Iterable[pipeline.Filter]) -> _Trails:
    for step in filters:
        view = cluster.view(step.template, trails=trails.view, **step.values)
        totals = _Totals(*cluster.rows("spark/totals", trails=view, raw=False)[0])
        dropped = dict(Counter(trails.dropped) + Counter({step.reason: trails.totals.rows - totals.rows}))
        if not totals.rows:
            raise nothing_left(dropped)
        trails = _Trails(view, trails.labels, totals, dropped)
    return trails


def _visits(cluster: Cluster, trails: _Trails) -> dict[str, int]:
    return {trails.labels[state - 1]: visits for state, visits in cluster.rows("spark/visits", trails=trails.view)}


def _relabelled(cluster: Cluster, trails: _Trails, preparation: Preparation) -> _Trails:
    if not preparation.groupings:
        return trails
    names = preparation.states_of(trails.labels)
    numbers = {label: number for number, label in enumerate(sorted(set(names)), 1)}
    view = cluster.view("spark/relabelled", trails=trails.view, new_ids=[numbers[name] for name in names])
    return replace(trails, view=view, labels=list(numbers))


def _account(raw: _Trails, kept: _Trails, events: SparkEvents, options: ReadOptions) -> Account:
    totals = kept.totals
    if totals.events + totals.trails > MOST_STEPS:
        raise TrailchainError(f"The weights add up to {totals.events:,} events; the limit is {MOST_STEPS:,}.")
    rows, longest = totals.rows + sum(kept.dropped.values()), tuple(sorted(totals.longest, reverse=True))
    account = Account(
        rows, totals.rows, int(totals.events), int(totals.trails), len(kept.labels), kept.dropped, longest
    )
    if not events.timed:
        return account
    if not instant("0001-01-01", "") <= raw.totals.first <= raw.totals.last < instant("9999-12-31", ""):
        raise TrailchainError("Some times lie outside the years 1 to 9999. Check the unit in --time-format.")
    return replace(
        account,
        first_time=iso(totals.first),
        last_time=iso(totals.last),
        tied_share=raw.totals.ties / raw.totals.rows,
        input_span=(iso(raw.totals.first), iso(raw.totals.last)) if options.since or options.until else None,
    )


def _counted(cluster: Cluster, db: Database, trails: _Trails, order: int, fold_by: FoldBy | None) -> str:
    stage("counting")
    labels = render("spark/labels_of_states", "spark", labels=trails.labels) if fold_by == "trail" else None
    folded = cluster.view("trails/folded", trails=trails.view, fold_by=fold_by, folds=FOLDS, labels=labels, names=None)
    fields = layout(order, len(trails.labels))
    words = db.register(
        cluster.frame("spark/counts_packed", trails=folded, order=order, reset=RESET, fields=fields).toArrow()
    )
    packed = db.table("store/copied", relation=words, columns=db.columns(words))
    db.connection.unregister(words)
    table = db.view("counts/unpacked", packed=packed, fields=fields, state_type=state_type(len(trails.labels)))
    db.execute(f"create view {packed_name(table)} as from {packed}")
    return table
