"""From trails to counts."""

from typing import Any

from trailchain.engine.base.progress import stage
from trailchain.engine.base.ranges import check_whole
from trailchain.engine.counts.adoption import adopt
from trailchain.engine.counts.building import trails
from trailchain.engine.counts.counts import Counts, packed_name
from trailchain.engine.counts.merge import read_counts
from trailchain.engine.counts.relabelling import with_options
from trailchain.engine.counts.rows import HIGHEST_ORDER, RESET, layout
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.store.finding import on_spark, saved_files
from trailchain.engine.trails.trails import Trails, state_type
from trailchain.engine.warehouse.spark_counts import count_on_spark

DEFAULT_MAX_ORDER = 5
ROW_GROUP = 122_880


def count(log: Any, *, max_order: int | None = None, from_counts: bool = False, **options: Any) -> Counts:
    """Counts every history of up to `max_order` states (5 by default) and what followed it.

    `log` is files, a glob, a folder, a frame (Spark's too), a list of lists, Trails, Counts or saved counts.
    `options` are the reading options.
    With `from_counts`, `log` is the count table that compiled SQL made in a warehouse.
    """
    return counts_of(adopt(log, ReadOptions.of(options)) if from_counts else log, max_order, options)


def counts_of(log: Any, max_order: int | None, options: dict[str, Any], *, folded: bool = True) -> Counts:
    """What every analysis that needs only counts calls. Counts keep their own order unless a lower one is asked."""
    if max_order is not None:
        check_whole("max_order", max_order, 0, HIGHEST_ORDER)
    reading = ReadOptions.of(options)
    if files := saved_files(log):
        log = read_counts(files, reading)
    if isinstance(log, Counts):
        return with_options(log if max_order is None else log.at_order(max_order), reading)
    order = DEFAULT_MAX_ORDER if max_order is None else max_order
    if on_spark(log, reading):
        return count_on_spark(log, order, reading, folded=folded)
    return count_trails(trails(log, **options), order, folded=folded)


def count_trails(trails: Trails, max_order: int, *, folded: bool = True, windows: bool = False) -> Counts:
    """`windows` uses the portable window functions in place of DuckDB's faster spelling."""
    stage("counting")
    db, account = trails.db, trails.account
    fold_by = trails.fold_by if folded else None
    values = {"trails": trails.folded(fold_by), "order": max_order}
    if windows:
        table = db.table("counts/counts", reset=RESET, **values)
    else:
        [(rows,)] = db.execute(f"select count(*) from {trails.relation}")
        if fold_by != "trail" and rows < 2 * db.threads * ROW_GROUP:
            values["trails"] = db.view("trails/spread", trails=values["trails"], branches=db.threads)
        fields = layout(max_order, account.states)
        values |= {"fields": fields, "state_type": state_type(account.states)}
        values["weighted"] = trails.weighted or fold_by == "trail"
        packed = db.table("counts/counts_packed", **values)
        table = db.view("counts/unpacked", packed=packed, **values)
        db.execute(f"create view {packed_name(table)} as from {packed}")
    return Counts(
        db, table, max_order, trails.labels, account, trails.options, trails.preparation, fold_by, trails.files
    )
