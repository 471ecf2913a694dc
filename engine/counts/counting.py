"""From trails to counts."""

import math
from typing import Any

from trailchain.engine.counts.building import trails
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import FOLDS, RESET
from trailchain.engine.counts.trails import Trails, state_type
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.progress import stage

DEFAULT_MAX_ORDER = 5
HIGHEST_ORDER = 32
WORD_BITS = 63


def count(log: Any, *, max_order: int | None = None, **options: Any) -> Counts:
    """Counts every history of up to `max_order` states (5 by default) and what followed it.

    `log` is files, a glob, a folder, a frame, a list of lists, Trails or Counts. `options` are the reading options.
    """
    return counts_of(log, max_order, options)


def counts_of(log: Any, max_order: int | None, options: dict[str, Any], *, folded: bool = True) -> Counts:
    """What every analysis that needs only counts calls. Counts keep their own order unless a lower one is asked."""
    if max_order is not None and not 0 <= max_order <= HIGHEST_ORDER:
        raise TrailchainError(f"The order must be between 0 and {HIGHEST_ORDER}, not {max_order}.")
    if not isinstance(log, Counts):
        return count_trails(
            trails(log, **options), DEFAULT_MAX_ORDER if max_order is None else max_order, folded=folded
        )
    if given := ReadOptions.of(options).given():
        raise TrailchainError(f"This log is already counted, so {', '.join(map(flag, given))} cannot apply.")
    return log if max_order is None else log.at_order(max_order)


def count_trails(trails: Trails, max_order: int, *, folded: bool = True, windows: bool = False) -> Counts:
    """`windows` uses the portable window functions in place of DuckDB's faster spelling."""
    stage("counting")
    db, account = trails.db, trails.account
    fold_by = trails.fold_by if folded else None
    values = {"trails": trails.folded(fold_by), "order": max_order}
    if windows:
        table = db.table("counts/counts", reset=RESET, **values)
    else:
        words = _words(max_order, account.states, folded)
        values |= {"words": words, "folded": folded, "state_type": state_type(account.states)}
        values["weighted"] = trails.weighted or fold_by == "trail"
        shards = 1 if trails.weighted else math.ceil(account.events * (40 + 8 * len(words)) / db.memory)
        parts = [values | {"shards": shards, "shard": shard} for shard in range(shards)]
        table = db.table_in_parts("counts/counts_packed", parts)
    return Counts(
        db, table, max_order, trails.labels, account, trails.options, trails.preparation, fold_by, trails.files
    )


def _words(order: int, states: int, folded: bool) -> list[list[tuple[str, int, int]]]:
    """Lays the columns out in words, each column as (name, shift, bits)."""
    widths = dict.fromkeys([*(f"h{back}" for back in range(1, order + 1)), "next"], states.bit_length())
    if folded:
        widths["fold"] = (FOLDS - 1).bit_length()
    words: list[list[tuple[str, int, int]]] = []
    used = WORD_BITS
    for name, bits in widths.items():
        if used + bits > WORD_BITS:
            words.append([])
            used = 0
        words[-1].append((name, used, bits))
        used += bits
    return words
