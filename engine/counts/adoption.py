"""Counts from the count table that compiled SQL made in a warehouse."""

import json
from dataclasses import replace
from itertools import takewhile
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage, warn
from trailchain.engine.base.text import listing
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.counts_file import checked_totals
from trailchain.engine.counts.provenance import RANGE, Provenance, provenance_of
from trailchain.engine.counts.rows import FOLDS, HIGHEST_ORDER
from trailchain.engine.logs.locations import find_files, names_files
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.tables import open_frame
from trailchain.engine.logs.text_files import exact_names
from trailchain.engine.store.counts_file import state_columns
from trailchain.engine.store.finding import is_spark_frame
from trailchain.engine.trails.account import Account, Preparation
from trailchain.engine.trails.trails import state_type


def adopt(source: Any, options: ReadOptions) -> Counts:
    """`source` is Parquet or CSV files, or a frame. Without a made_with column, `options` say how it was made."""
    stage("reading counts")
    db = Database(options.memory_limit, options.threads)
    files = find_files(source) if names_files(source) else ()
    if files:
        parquet = all(file.suffix.lower() == ".parquet" for file in files)
        exported = db.view("warehouse/exported", files=exact_names(files), parquet=parquet)
    else:
        exported = open_frame(db, source.toArrow() if is_spark_frame(source) else source).relation
    found = [name.lower() for name in db.columns(exported)]
    order = len(list(takewhile(found.__contains__, state_columns(HIGHEST_ORDER)[:-1])))
    if missing := [name for name in ("next", "fold", "n") if name not in found]:
        raise TrailchainError(
            f"--from-counts needs the counts table that `trailchain compile` makes: h1, h2, …, next, fold and n. "
            f"This one lacks {listing(missing)} and has {listing(found)}."
        )
    if not db.execute(f"select true from {exported} limit 1"):
        raise TrailchainError("The counts table has no rows. Check the compiled SQL's columns and filters.")
    columns = state_columns(order)
    [(names,)] = db.rows("warehouse/exported_labels", counts=exported, columns=columns)
    labels = [None, *(names or ())]
    values = {"columns": columns, "labels": db.constants(labels, "varchar"), "state_type": state_type(len(labels) - 1)}
    try:
        table = db.table("warehouse/adopted", counts=exported, **values)
        events, trails = checked_totals(db, table, order, len(labels) - 1)
    except TrailchainError as error:
        raise TrailchainError(f"These are not whole counts: {error}. Export the whole table again.") from error
    account = Account(events, events, events, trails, len(labels) - 1, {}, ())
    declared = replace(options, map=None, top_states=None)
    fold_by: Any = "trail" if options.weight else "user"
    counts = Counts(db, table, order, labels, account, declared, Preparation(declared.shaping()), fold_by, files)
    if "made_with" in found:
        counts = _as_made(counts, db.execute(f"select distinct made_with from {exported} limit 2"))
    [(filled,)] = db.execute(f"select count(distinct fold) from {table}")
    if filled < FOLDS and counts.fold_by == "user":
        warn(f"The users fill only {filled} of {FOLDS} folds. For a sound verdict, compile with --fold-by trail.")
    return counts


def _as_made(counts: Counts, runs: list[tuple[Any, ...]]) -> Counts:
    if len(runs) > 1:
        raise TrailchainError("The table holds counts that were made in different ways. Adopt each, then merge them.")
    try:
        made = json.loads(runs[0][0])
        options = ReadOptions.of(made["options"] | {name: made.get(name) for name in RANGE})
        fold_by: Any = ("user", "trail")[("user", "trail").index(made["fold_by"])]
        read_with = dict(made["read_with"])
    except (LookupError, TypeError, ValueError) as error:
        raise TrailchainError("Cannot read the made_with column. Export the table again, as Parquet.") from error
    counts = replace(counts, options=options, preparation=Preparation(options.shaping()), fold_by=fold_by)
    return replace(counts, provenance=Provenance(provenance_of(counts).parts, read_with))
