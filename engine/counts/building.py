"""From a log to its trails: read, cut, group the states, filter, and account for every row."""

from dataclasses import replace
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage, warn
from trailchain.engine.base.text import listing
from trailchain.engine.base.times import iso
from trailchain.engine.counts import shaping
from trailchain.engine.counts.cutting import Cut, cut
from trailchain.engine.counts.rows import FOLDS
from trailchain.engine.logs.areas import without_short_stays
from trailchain.engine.logs.formats import read_log
from trailchain.engine.logs.options import SHAPING, ReadOptions, UnusableOptionsError, flag
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.store.finding import require_trails
from trailchain.engine.trails.account import Account, Preparation, prepare
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import FoldBy, Trails

MOST_STEPS = 2**53  # counts stay exact as floating-point numbers
MANY_STATES = 100
UNIQUE_SHARE = 0.9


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
    if isinstance(log, Trails):
        if log.preparation != preparation:
            raise TrailchainError("These trails were not prepared as the earlier log was. Pass the log itself.")
        return trails(log, **options.given())
    earlier = {name: preparation.options[name] for name in preparation.options.keys() & SHAPING - {"top_states"}}
    while True:
        try:
            return build_trails(log, ReadOptions.of(earlier | options.given()), preparation)
        except UnusableOptionsError as error:
            # A log of whole trails needs no cutting, for one.
            if not set(error.names) <= earlier.keys() - options.given().keys():
                raise
            warn(f"The earlier log's {error}")
            earlier = {name: value for name, value in earlier.items() if name not in error.names}


def build_trails(
    log: Any, options: ReadOptions, preparation: Preparation | None = None, *, windows: bool = False
) -> Trails:
    """With a `preparation`, states are grouped as they were for an earlier log."""
    require_trails(log, options)
    db = Database(options.memory_limit, options.threads)
    stage("reading")
    source, options = read_log(db, log, options)
    return trails_from(db, source, options, preparation, windows=windows)


def trails_from(
    db: Database,
    source: Events | Paths,
    options: ReadOptions,
    preparation: Preparation | None = None,
    *,
    windows: bool = False,
) -> Trails:
    """The trails of a log that is already open."""
    if options.gap and isinstance(source, Events) and source.timed and not source.has_unit:
        raise TrailchainError("--gap needs to know the times' unit. Give --time-format s, ms, us or ns.")
    mapping, later = (preparation or prepare(replace(options, top_states=None), {})).split()
    raw = _cut(db, source, mapping, options, windows)
    by_user = source.has_users and not source.weighted and _users_fill_folds(db, raw.table)
    fold_by: FoldBy = "user" if by_user else "trail"
    facts = _before_filters(db, raw, source, options)

    kept = shaping.relabelled(db, shaping.in_range(db, raw, options), mapping)
    if mapping.groupings:
        visits = shaping.visits(db, kept)
        facts["unmapped_share"] = visits.get(OTHER, 0) / sum(visits.values())
    if options.grid or options.min_dwell:
        kept = shaping.without_repeats(db, kept, source, "same area")
    if preparation is None and options.top_states:
        later = mapping.top_states(options.top_states, shaping.visits(db, kept))
    kept = shaping.filtered(db, shaping.relabelled(db, kept, later), source, options)
    if kept.dropped != raw.dropped or options.outside or options.min_length:
        kept = shaping.without_unvisited(db, kept)

    account, weighted = _account(db, kept, source, facts)
    _warn_of_likely_mistakes(account, options)
    if source.has_users:
        _warn_of_pooled_users(db, kept.table)
    labels, preparation = [None, *kept.labels], preparation or mapping.then(later)
    return Trails(
        db, kept.table, labels, account, options, preparation, source.files, fold_by, source.has_users, weighted, source
    )


def _cut(db: Database, source: Events | Paths, mapping: Preparation, options: ReadOptions, windows: bool) -> Cut:
    """--outside and --min-dwell look at a state's group as well as at the state."""
    if isinstance(source, Paths):
        return shaping.split_at_outside(db, cut(db, source, options), source, mapping, options.outside)
    groups: dict[str, str] = {}
    if mapping.groupings and (options.outside or options.min_dwell):
        labels = [label for (label,) in db.rows("trails/raw_labels", events=source.relation)]
        groups = dict(zip(labels, mapping.states_of(labels), strict=True))
    if options.min_dwell:
        source = without_short_stays(db, source, groups, options)
    outside = (*options.outside, *(label for label, group in groups.items() if group in options.outside))
    return cut(db, source, replace(options, outside=outside), windows=windows or source.tagged or source.valued)


def _users_fill_folds(db: Database, table: str) -> bool:
    """The first rows nearly always settle it."""
    return any(
        db.rows("trails/filled_folds", trails=table, folds=FOLDS, limit=limit) == [(FOLDS,)] for limit in (2000, None)
    )


def _before_filters(db: Database, raw: Cut, source: Events | Paths, options: ReadOptions) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if source.timed:
        [(facts["tied_share"],)] = db.rows("trails/tied_share", trails=raw.table)
    if options.since or options.until:
        [(first, last)] = db.execute(f"select min(start_time), max(end_time) from {raw.table}")
        facts["input_span"] = iso(first), iso(last)
    return facts


def _account(db: Database, kept: Cut, source: Events | Paths, facts: dict[str, Any]) -> tuple[Account, bool]:
    """The account, and whether any trail stands for several."""
    [(rows, events, number, first, last, longest, heaviest)] = db.rows("trails/totals", trails=kept.table)
    if events + number > MOST_STEPS:
        raise TrailchainError(f"The weights add up to {events:,} events; the limit is {MOST_STEPS:,}.")
    if source.dated:
        facts = facts | {"first_time": iso(first), "last_time": iso(last)}
    account = Account(kept.rows, rows, events, number, len(kept.labels), kept.dropped, tuple(longest), **facts)
    return account, heaviest > 1


def _warn_of_likely_mistakes(account: Account, options: ReadOptions) -> None:
    if account.states >= max(MANY_STATES, UNIQUE_SHARE * account.events):
        warn("Nearly every state is unique. If --state is an id, choose another column, or group states with --map.")
    if options.referrer and account.kept >= MANY_STATES and account.trails == account.kept:
        warn("No referrer is the previous state, so every event starts a trail. Are the two spelt alike?")
    if account.unmapped_share == 1:
        warn(f"The map matches no state. For rules, call its first column {listing(['pattern', 'glob', 'prefix'])}.")


def _warn_of_pooled_users(db: Database, table: str) -> None:
    """Ids are text, whatever they say, but some texts are seldom one person."""
    [(blank, rounded)] = db.rows("trails/doubtful_users", trails=table)
    if blank:
        warn(f"{blank!r} counts as one user. If it means no user, give --user \"nullif(COLUMN, '{blank}')\".")
    if rounded:
        warn(f"The user {rounded!r} looks like an id that a spreadsheet rounded, which pools users. Export it as text.")
