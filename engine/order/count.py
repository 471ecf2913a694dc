"""`count`: a log's counts, with what the verdict needs to know of the log itself."""

from typing import Unpack

from trailchain.engine.base.api import public
from trailchain.engine.base.options import Reading, ReadOptions
from trailchain.engine.counts.count import count_log
from trailchain.engine.counts.counts import Counts
from trailchain.engine.logs.kinds import Log
from trailchain.engine.order.causes.examining import examiner


@public
def count(log: Log, *, max_order: int | None = None, from_counts: bool = False, **options: Unpack[Reading]) -> Counts:
    """Counts every history of up to `max_order` states (5 by default) and what followed it.

    `log` is files, a glob, a folder, a frame (Spark's too), a list of lists, Trails, Counts or saved counts.
    With `from_counts`, it is the count table that compiled SQL made in a warehouse.
    With `since` or `until`, a range that holds no trail gives empty counts, which merge.
    """
    return count_log(log, max_order, from_counts, ReadOptions.of(options), examiner)
