"""Writes counts as a file that explains itself."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from trailchain.engine.backends.container import save_file
from trailchain.engine.backends.templates import render
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.progress import stage, warn
from trailchain.engine.counts.provenance import provenance_of

if TYPE_CHECKING:
    from trailchain.engine.counts.counts import Counts


def save_counts(counts: "Counts", output: PathLike) -> None:
    stage("saving")
    _warn_of_open_edges(counts)
    write_counts(counts, output)


def _warn_of_open_edges(counts: "Counts") -> None:
    if not counts.account.input_span:
        return
    part = provenance_of(counts).parts[0]
    first, last = counts.account.input_span
    if counts.options.since and part.open_start:
        warn(
            f"The input begins at {first}, which is not clear of --since. A trail that began before it may be "
            "counted as a new one. Include earlier events, unless the log starts here."
        )
    if counts.options.until and part.open_end:
        warn(
            f"The input ends at {last}, which is not clear of --until and of the trails that it keeps. Some may be "
            "cut short. Include later events, unless the log ends here."
        )


def write_counts(counts: "Counts", output: PathLike, more_tables: Mapping[str, str] = {}, more_views: str = "") -> None:
    metadata = {
        "max_order": counts.max_order,
        "fold_by": counts.fold_by,
        "account": asdict(counts.account),
        "preparation": counts.preparation.to_json(),
        "provenance": provenance_of(counts).to_json(),
    }
    tables = {
        "labels": f"select id::integer as id, value as label from {counts.db.constants(counts.labels, 'varchar')}",
        "counts": f"select {', '.join(state_columns(counts.max_order))}, fold, n from {counts.table}",
    }
    inputs: list[PathLike] = [*counts.files, *filter(None, [counts.options.map])]
    views = render("store/counts_views", order=counts.max_order)
    save_file(counts.db, output, "counts", metadata, {**tables, **more_tables}, f"{views};\n{more_views}", inputs)


def state_columns(order: int) -> list[str]:
    return [*(f"h{back}" for back in range(1, order + 1)), "next"]
