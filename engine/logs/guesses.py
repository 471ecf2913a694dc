"""Finds the columns that no option names, by their names and by their values."""

import re
from collections.abc import Collection

from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.progress import note, warn
from trailchain.engine.base.text import listing
from trailchain.engine.logs.clock import DATE_AND_TIME, MOMENT, whole_date
from trailchain.engine.logs.columns import NUMBER, ROLES, Columns
from trailchain.engine.logs.names import (
    USUAL_NAMES,
    numbered,
    only_column,
    path_of,
    shell_word,
    simplified,
    usual_tiers,
)

MOST_RIVALS = 30  # columns that are compared with a usual one
EPOCH = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?")


def choose(columns: Columns, options: ReadOptions, roles: list[str], several_files: bool) -> dict[str, str]:
    """What was given for each role, or else the likeliest column that no other role has taken."""
    given = {role: value for role in roles if (value := getattr(options, role))}
    taken = {columns.named(value) for value in given.values()} | {columns.named(options.order_by or "")}
    by_name = [role for role in roles if role not in given and role != "state"]
    found = {role: name for role in by_name if (name := columns.usual(role, taken))}
    if "session" not in given and "session" not in found and (given | found).get("user", NONE) != NONE:
        found |= {"session": name} if (name := columns.usual("session_number", taken)) else {}
    if "time" not in given and (time := _time(columns, found.get("time"), taken, options)):
        found["time"] = time
    chosen = {role: value for role, value in (found | given).items() if value.lower() != NONE or columns.named(value)}
    if "_row" in columns.types:
        chosen.setdefault("session", "_row")
    if "user" not in chosen and "session" not in chosen:
        if "user" in given or not (address := _address(columns, taken)):
            raise _not_found(columns, "user", several_files)
        chosen["user"] = found["user"] = address
    if "state" in roles and "state" not in given:
        chosen["state"] = found["state"] = _state(columns, chosen, taken | set(chosen.values()))
    for role in roles:
        if role not in chosen and role not in ("user", "session", "time"):
            raise _not_found(columns, role)
    _check_against_earlier(options, chosen)
    if shown := [role for role in roles if role in chosen and (role in found or role in options.earlier)]:
        note("Using " + " ".join(f"{flag(role)} {shell_word(chosen[role])}" for role in shown))
    return chosen


def trail_key(columns: Columns, chosen: dict[str, str]) -> str:
    """SQL for a number that the rows of one user and session share."""
    return f"hash({', '.join(columns.key(role, chosen[role]) for role in ('user', 'session') if role in chosen)})"


def _address(columns: Columns, taken: Collection[str | None]) -> str | None:
    """A column such as `host`, if it names the visitors' machines and not the site's own few."""
    if name := columns.usual("address", taken):
        hosts = columns.sample(columns.text("user", name))
        domains = {match[0] if (match := re.search(r"\w+\.[a-z]+$", host)) else host for host in hosts}
        if len(domains) > max(1, len(hosts) / 200) and not any(host.startswith("www.") for host in hosts[:5]):
            return name
    return None


def _time(columns: Columns, usual: str | None, taken: Collection[str | None], options: ReadOptions) -> str | None:
    """The column with a usual name, or else the one that holds dates with times, or else the date."""
    if usual:
        if (date := columns.usual("date")) is not None:
            times = columns.sample(columns.text("time", usual))
            if times and all(time.isdigit() and len(time) < 9 for time in times):
                raise TrailchainError(
                    f"The time could be either of {listing([date, usual])}. If the numbers start again each day, give "
                    f"--time {shell_word(whole_date(columns, date))} --order-by {shell_word(usual)}. "
                    "If they do not, name their column with --time."
                )
        return usual
    ordered = options.order_by not in (None, NONE)
    firsts = {} if ordered else {name: first for name, first in columns.firsts.items() if name not in taken}
    epochs = [name for name, first in firsts.items() if EPOCH.fullmatch(first)]
    found = [name for name in epochs if re.search("time|epoch|^ts", name.lower())]
    if found := [name for name, first in firsts.items() if name in found or DATE_AND_TIME.match(first)]:
        return only_column("time", found)
    if date := columns.usual("date", taken):
        return whole_date(columns, date)
    found = [name for name in epochs if re.search("when|date|stamp|_at$|_ts$", name.lower())]
    return only_column("time", found) if found else None


def _state(columns: Columns, chosen: dict[str, str], taken: Collection[str | None]) -> str:
    """The column with the most usual name, among those that change within trails."""
    free = [name for name in columns.names if name not in taken]
    if not (tiers := usual_tiers(free, "state")):
        raise _not_found(columns, "state")
    usual = [name for tier in tiers for name in tier]
    fixed = _fixed(columns, chosen, usual) if len(free) > 1 + ("filename" in free) else []
    # A column that many rows lack cannot stand in for one that they have.
    filled = 0.9 * len(columns.first_rows[usual[0]]) if usual[0] in fixed else 0
    fit = [name for name in usual if name not in fixed and not (filled and len(columns.first_rows[name]) < filled)]
    names = next(filter(None, ([name for name in tier if name in fit] for tier in tiers)), None)
    if not names:
        # Numbers and times are no rivals to a name such as `page`, where a log may well stay on one.
        strong = simplified(usual[0]) in USUAL_NAMES["state"][0]
        others = [name for name in free if name not in fixed and not MOMENT.match(columns.firsts[name])]
        others = [name for name in others if not (strong and NUMBER.fullmatch(columns.firsts[name]))][:MOST_RIVALS]
        if rivals := sorted({*others} - {*_fixed(columns, chosen, others), "filename"}, key=others.index):
            raise TrailchainError(
                f"{usual[0]!r} hardly ever changes within a trail, so it is not taken for the state. "
                f"Name the state column with --state. These do change: {listing(rivals)}."
            )
    name = only_column("state", names or tiers[0])
    if name.lower() == "path" and " > " in "".join(columns.sample(columns.text("state", name))):
        raise TrailchainError("The column 'path' may hold whole trails. Give --path path, or else --state path.")
    return name


def _fixed(columns: Columns, chosen: dict[str, str], names: list[str]) -> list[str]:
    """Those of the columns that keep their value through a trail. What the first rows suggest, all must confirm."""
    for rows in (10_000, None):
        values = {"table": columns.source.relation, "trail": trail_key(columns, chosen), "rows": rows}
        [(events, *shares)] = columns.db.rows("logs/changes", names=names, **values) if names else [(0,)]
        # A rare event may be all that changes, whereas a channel that seldom does describes the trail.
        least = [0 if simplified(name) in USUAL_NAMES["state"][0] else 0.05 for name in names]
        names = [name for name, share, edge in zip(names, shares, least, strict=True) if events > 3 and share <= edge]
    return names


def _not_found(columns: Columns, role: str, several_files: bool = False) -> TrailchainError:
    """Asks for a column. It names another remedy only where the values point to one."""
    names, firsts, advice = [name for name in columns.names if name != "filename"], columns.firsts, ""
    lists = [name for name in names if columns.types[name].endswith("]") or " > " in firsts[name]]
    timeless = not any(MOMENT.match(first) or EPOCH.fullmatch(first) for first in firsts.values())
    if (steps := numbered(names)) and (_share_values(columns, steps) or (timeless and len(names) < len(steps) + 3)):
        advice = f" If each row is a whole trail, give {path_of(steps, _padding(columns, steps[-1]))}."
    elif columns.source.from_text and _is_headless(columns, names):
        advice = " If each line is a whole trail, give --format trails."
    elif lists and (timeless or role == "state"):
        advice = f" If each row is a whole trail, give --path {shell_word(lists[0])}."
    elif role == "user" and several_files and "filename" in columns.names:
        advice = " If each file is one user, give --user filename."
    return TrailchainError(f"Name the {role} column with {flag(role)}. The log has {listing(columns.names)}.{advice}")


def _padding(columns: Columns, last_step: str) -> str | None:
    """The word that fills the steps after a trail's end, as R and others write it."""
    return next((word for word in ("NA", "NaN", "NULL", "null") if word in columns.first_rows[last_step]), None)


def _is_headless(columns: Columns, names: list[str]) -> bool:
    """Whether what was taken for the header is a trail: its words come again in other places, and none is a time."""
    if any(MOMENT.match(name) or EPOCH.fullmatch(name) for name in names):
        return False
    if len(names) == 1:
        return not {*names[0].split()}.isdisjoint(" ".join(columns.first_rows[names[0]]).split())
    return _share_values(columns, names)


def _share_values(columns: Columns, names: list[str]) -> bool:
    """Whether these columns draw on one set of words, as the steps of trails do."""
    words = [word for name in names for word in {name, *columns.first_rows[name]} if not NUMBER.fullmatch(word)]
    return len(set(words)) < 0.8 * len(words)


def _check_against_earlier(options: ReadOptions, chosen: dict[str, str]) -> None:
    """Says where this log lacks a column that a model's log was read with. Only a like name stands in for a state."""
    for role in ROLES:
        if (earlier := options.earlier.get(role)) is None or getattr(options, role):
            continue
        lack = f"The earlier log's {flag(role)} was {earlier!r}, which this log lacks"
        if role == "state" and role in chosen:
            usual = any(simplified(earlier) in tier for tier in USUAL_NAMES[role])
            if not usual and chosen[role].lower() != role:
                raise TrailchainError(f"{lack}. Name the column that holds the same states with --state.")
        elif role not in chosen:
            warn(f"{lack}.")
