"""Adds counts up by label."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from typing import Any

from trailchain.engine.backends.container import open_file
from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.progress import note, stage, warn
from trailchain.engine.base.text import listing
from trailchain.engine.base.times import instant
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.counts_file import load_counts
from trailchain.engine.counts.provenance import Part, Provenance, comparable, provenance_of
from trailchain.engine.counts.relabelling import added_up, with_options
from trailchain.engine.counts.rows import FOLDS
from trailchain.engine.logs.locations import find_files
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.store.counts_file import write_counts
from trailchain.engine.trails.account import Account
from trailchain.engine.trails.trails import FoldBy

# Columns may be found by their usual names, so one that was not given may well be the same.
_COLUMNS = ("user", "session", "state")
_ROW_FILTERS = ("where", "weight", "unique")
_ALLOWANCES = ("overlap", *_COLUMNS, *_ROW_FILTERS)

Source = Counts | PathLike


def merge(*counts: Source | Iterable[Source], allow: Sequence[str] = (), **options: Any) -> Counts:
    """Adds up Counts, or the counts in files, globs and folders. `map` and `top_states` apply to the sum.

    `allow` lifts refusals: "overlap" where the parts hold different users, or the name of an option, such as "where".
    """
    reading = ReadOptions.of(options)
    allow = [allow] if isinstance(allow, str) else allow
    if unknown := set(allow) - set(_ALLOWANCES):
        raise TrailchainError(f"Cannot --allow {listing(sorted(unknown))}. Choose from {', '.join(_ALLOWANCES)}.")
    return with_options(read_counts(list(_sources(counts)), reading, allow), reading)


def read_counts(sources: Sequence[Counts | Path], options: ReadOptions, allow: Sequence[str] = ()) -> Counts:
    """The counts of one source, or the sum of several."""
    if not sources:
        raise TrailchainError("There is nothing to merge. Name two or more saved counts.")
    db = Database(options.memory_limit, options.threads)
    named = [_loaded(db, source, place) for place, source in enumerate(sources, 1)]
    if len(named) == 1:
        return named[0][1]
    for other in named[1:]:
        _check_alike(named[0], other, allow)
    _check_distinct([(name, part) for name, one in named for part in provenance_of(one).parts], "overlap" in allow)
    return _total(db, [one for _, one in named])


def _sources(items: Iterable[Any]) -> Iterator[Counts | Path]:
    """A file that is named twice comes twice, to be refused."""
    for item in items:
        if isinstance(item, Counts):
            yield item
        elif isinstance(item, str) or hasattr(item, "__fspath__"):
            yield from find_files(item)
        elif isinstance(item, list | tuple | Iterator):
            yield from _sources(item)
        else:
            raise TrailchainError(f"Cannot merge a {type(item).__name__}. Pass Counts, or the names of saved counts.")


def _loaded(db: Database, source: Counts | Path, place: int) -> tuple[str, Counts]:
    if not isinstance(source, Counts):
        return str(source), load_counts(open_file(source, "counts"), db)
    file = Path(db.scratch, "passing.duckdb")
    write_counts(source, file)
    return f"counts number {place}", replace(load_counts(open_file(file), db), files=source.files)


def _check_alike(first: tuple[str, Counts], second: tuple[str, Counts], allow: Sequence[str]) -> None:
    pair = f"{first[0]} and {second[0]}"
    ours, theirs = first[1].preparation, second[1].preparation
    for name in sorted(ours.options.keys() | theirs.options.keys()):
        values = [preparation.options.get(name) for preparation in (ours, theirs)]
        if name != "top_states" and comparable(name, values[0]) != comparable(name, values[1]):
            shown = " and ".join("not given" if v is None else "given" if v is True else str(v) for v in values)
            raise TrailchainError(f"{pair} differ in {flag(name)}: {shown}. Count both with the same options.")
    if ours.groupings != theirs.groupings:
        if [g for g in ours.groupings if "keep" not in g] != [g for g in theirs.groupings if "keep" not in g]:
            raise TrailchainError(f"{pair} were made with different --map files. Count both with the same one.")
        raise TrailchainError(
            f"{pair} keep different sets of top states. Count both without --top-states, and apply it after merging."
        )
    for name in (*_COLUMNS, *_ROW_FILTERS):
        seen = {provenance_of(counts).read_with.get(name) for _, counts in (first, second)}
        if len(seen) > 1 and name not in allow and (name in _ROW_FILTERS or None not in seen):
            raise TrailchainError(
                f"{pair} differ in {flag(name)}. Count both with the same options, or merge with --allow {name}."
            )


def _check_distinct(parts: Sequence[tuple[str, Part]], allow_overlap: bool) -> None:
    holders: dict[str, str] = {}
    for name, part in parts:
        if part.fingerprint in holders:
            raise TrailchainError(f"{holders[part.fingerprint]} and {name} hold the same counts. Leave one out.")
        holders[part.fingerprint] = name
    timed = sorted(((*span, name, part) for name, part in parts if (span := part.span())), key=itemgetter(0))
    cut = []
    furthest = accumulate(timed, partial(max, key=itemgetter(1)))
    for (_, end, name, part), (start, _, later_name, later) in zip(furthest, timed[1:], strict=False):
        if start < end:
            if name != later_name and not allow_overlap:
                raise TrailchainError(
                    f"{name} ({part}) and {later_name} ({later}) overlap, so trails may be counted twice. Count them "
                    "with --since and --until that do not overlap. If they hold different users, use --allow overlap."
                )
        elif name != later_name and (part.open_end or later.open_start):
            cut.append(f"between {name} and {later_name}")
    if cut:
        warn(
            f"The input stopped at the edge {cut[0]}{f', and at {len(cut) - 1} more' if cut[1:] else ''}. A trail that "
            "crosses such an edge is cut short or counted as two. To count it whole, use --since and --until over "
            "input that reaches past both."
        )


def _total(db: Database, parts: Sequence[Counts]) -> Counts:
    stage("adding counts")
    order = min(part.max_order for part in parts)
    if any(part.max_order > order for part in parts):
        note(f"Merging at order {order}, the highest that all the counts hold.")
    labels = [None, *sorted({label for part in parts for label in part.labels if label is not None})]
    kinds = {part.fold_by for part in parts}
    fold_by: FoldBy | None = None if None in kinds else "trail" if "trail" in kinds else "user"
    if len(kinds) > 1:
        note("Some of the counts are folded by user and some by trail, so a user's trails may lie in several folds.")
    table = added_up(db, [(part.table, part.labels, _turn(part)) for part in parts], labels, order)
    for part in parts:
        db.drop(part.table)
    histories = [provenance_of(part) for part in parts]
    return replace(
        parts[0],
        table=table,
        max_order=order,
        labels=labels,
        account=_total_account([part.account for part in parts], len(labels) - 1),
        fold_by=fold_by,
        files=tuple(file for part in parts for file in part.files),
        provenance=Provenance(tuple(p for history in histories for p in history.parts), histories[0].read_with),
    )


def _turn(counts: Counts) -> int:
    """Folded by trail, every part deals a trail's first copy to the same fold. Turning the folds spreads them."""
    [part, *merged_already] = provenance_of(counts).parts
    return int(part.fingerprint, 16) % FOLDS if counts.fold_by == "trail" and not merged_already else 0


def _total_account(accounts: Sequence[Account], states: int) -> Account:
    """A row outside one part's range is another part's, so it is neither read nor dropped."""
    dropped = sum((Counter(account.dropped) for account in accounts), Counter[str]())
    del dropped["outside --since and --until"]
    kept, events, trails = (sum(getattr(a, name) for a in accounts) for name in ("kept", "events", "trails"))
    longest = sorted((length for account in accounts for length in account.longest_trails), reverse=True)
    longest = longest[:3] if all(account.longest_trails for account in accounts) else []
    total = Account(kept + dropped.total(), kept, events, trails, states, dict(dropped), tuple(longest))
    times = [time for account in accounts for time in (account.first_time, account.last_time) if time]
    if len(times) < 2 * len(accounts):
        return total
    times.sort(key=lambda time: instant(time, ""))
    tied = sum((account.tied_share or 0) * account.kept for account in accounts) / kept
    return replace(total, first_time=times[0], last_time=times[-1], tied_share=tied)
