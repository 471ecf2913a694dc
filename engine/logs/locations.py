"""From the names that a user gives to the files that they mean."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from trailchain.engine.base.errors import NoTrailsError, TrailchainError
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import listing

# What warehouses, load balancers, spreadsheets and people leave beside their data.
_NOT_DATA = re.compile(
    r"(.*manifest(\.json|\.checksum)?|(.*-)?manifest(-files|-summary|[-_][-\d]+)?\.\w+|~\$.*"
    r"|(readme|licen[cs]e|checksums?|(md5|sha\d+)sums?)(\.\w+)?"
    r"|.*\.(md|crc|md5|sha\d+|metadata)|(schema|metadata)\.json|thumbs\.db|desktop\.ini|elbaccesslogtestfile"
    r"|_(success|(common_)?metadata|(started|committed)_\w+))",
    re.IGNORECASE,
)
_WORKING_FOLDERS = {"_temporary", "_delta_log", "_spark_metadata"}
_HIDDEN = re.compile(r"\.|_[^=]*$")
_GA4_TABLE = re.compile(r"(.*)(?<![a-z])(events(?:_fresh|_intraday)?|users)[_/](\d{4}-?\d\d-?\d\d)")
_GA4_STAGE = re.compile(r"daily|intraday|fresh|streaming|events?|pseudonymous|\d{4}[-/]?\d\d[-/]?\d\d|[\W_]")
_GA4_BEST_FIRST = ("events", "events_fresh", "events_intraday", "users")


def names_files(log: Any) -> bool:
    items = log if isinstance(log, list | tuple) and log else [log]
    return all(isinstance(item, str | os.PathLike) for item in items)


def find_files(log: PathLike | Iterable[PathLike]) -> tuple[Path, ...]:
    """Files, globs and folders as distinct files, in order of name. What lies beside data is skipped, and named."""
    names = [Path(name).expanduser() for name in ([log] if isinstance(log, str | os.PathLike) else log)]
    matches = [match for name in names for match in _matches(name)]
    # A shell may have expanded a glob, so names that are given are sifted too, unless that leaves none.
    wanted = [path for path in matches if _may_be_data(path)]
    skipped, folders = sorted(set(matches) - set(wanted)) if wanted else [], set[Path]()
    files = {file.resolve(): file for path in wanted or matches for file in _walk(path, folders, skipped)}
    note_skipped([path for path in skipped if "_delta_log" not in path.parts], "not data")
    if names and not files:
        raise NoTrailsError(f"The folder {matches[0]} holds no files of data. Name the folder that holds the log.")
    return tuple(sorted(files.values()))


def note_skipped(paths: Sequence[Path], reason: str) -> None:
    if paths:
        note(f"Skipped {listing(map(str, paths), 5)} ({reason}).")


def _may_be_data(path: Path) -> bool:
    return _WORKING_FOLDERS.isdisjoint(path.parts) and not (_NOT_DATA.fullmatch(path.name) and path.is_file())


def _matches(path: Path) -> list[Path]:
    if path.exists() or path.is_symlink():
        return [path]
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)
    if not matches:
        raise TrailchainError(f"No file matches {path}. Check the name and the working folder.")
    return sorted(map(Path, matches))


def _walk(path: Path, folders: set[Path], skipped: list[Path]) -> Iterator[Path]:
    """The files at or below a path. Links are followed, but not to `folders` that were met before, or upwards."""
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise TrailchainError(f"{path} is a pipe, a device or a broken link. Save the log as a file.")
    elif (folder := path.resolve()) not in folders:
        folders.add(folder)
        for inner in sorted(path.iterdir()):
            is_data = inner.is_file() and not _NOT_DATA.fullmatch(inner.name)
            if not _HIDDEN.match(inner.name) and (
                is_data or (inner.is_dir() and inner.resolve() not in folder.parents)
            ):
                yield from _walk(inner, folders, skipped)
            else:
                skipped.append(inner)


def without_superseded(files: tuple[Path, ...]) -> tuple[Path, ...]:
    """Keeps one table for each day of a GA4 export, whose provisional tables hold the same events as its daily ones."""
    tables = {file: table for file in files if (table := _ga4_table(file))}
    present = set(tables.values())
    superseded = {
        file
        for file, (dataset, kind, day) in tables.items()
        if any((dataset, better, day) in present for better in _GA4_BEST_FIRST[: _GA4_BEST_FIRST.index(kind)])
    }
    note_skipped(sorted(superseded), "another table holds that day's events")
    return tuple(file for file in files if file not in superseded)


def _ga4_table(file: Path) -> tuple[str, str, str] | None:
    """The property, kind and day of a GA4 table. A property with no number is known by its folder."""
    if not (found := _GA4_TABLE.match(file.as_posix())):
        return None
    place, kind, day = found.groups()
    numbers = re.findall(r"analytics_\d+", place)
    if kind == "users" and not (numbers or place.endswith("pseudonymous_")):
        return None
    return numbers[-1] if numbers else _GA4_STAGE.sub("", place), kind, day.replace("-", "")
