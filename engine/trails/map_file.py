"""Reads the file that --map names."""

import csv
from collections.abc import Sequence
from pathlib import Path

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.text_files import delimiter_of, opened
from trailchain.engine.trails.groups import Grouping, GroupRules, GroupTable, as_regex, compiled

MOST_RULES = 1000
_TABLE_HEADERS = {"state", "page", "url", "path", "label", "event", "name", "from"}
_GROUP_HEADERS = {"group", "topic", "category", "section", "area", "to"}
_RULE_HEADERS = {"pattern", "regex", "regexp", "rule", "glob", "prefix"}


def read_map(name: str, encoding: str | None) -> Grouping:
    file = Path(name).expanduser()
    if not file.is_file():
        raise TrailchainError(f"--map {name} is not a file. Name a CSV of state,group or of pattern,group rules.")
    rows = _rows(file, encoding)
    if (
        rows
        and len(first := rows[0][1]) == 2
        and first[0].lower() in _GROUP_HEADERS
        and _is_header(first[::-1], first=True)
    ):
        rows = [(line, [*row, ""][1::-1] + row[2:]) for line, row in rows]
    # What stands above a known header is a title.
    header = next((n for n, (_, row) in enumerate(rows[:10]) if _is_header(row, first=n == 0)), None)
    kind = "state" if header is None else rows[header][1][0].lower()
    body = rows if header is None else rows[header + 1 :]
    width = 2 if header is None else len(rows[header][1])
    for line, row in body:
        if not row[0] or len(row) > width or (len(row) < 2 and (kind in _RULE_HEADERS or header is None)):
            raise TrailchainError(
                f"{file}, line {line}: expected a {kind} and its group, found {row!r:.200}. "
                "Quote a field that holds the delimiter."
            )
    pairs = [(line, row[0], row[1]) for line, row in body if len(row) > 1 and row[1]]
    if not pairs:
        raise TrailchainError(f"{file} maps nothing. Give it rows of state,group or of pattern,group.")
    return _rules(file, kind, pairs) if kind in _RULE_HEADERS else _table(file, pairs)


def _is_header(row: Sequence[str], *, first: bool) -> bool:
    named_group = len(row) > 1 and row[1].lower() in _GROUP_HEADERS | {"state"}
    known = row[0].lower() in _TABLE_HEADERS | _RULE_HEADERS
    return len(row) > 1 and ((known and named_group) or (first and (known or len(row) > 2)))


def _rows(file: Path, encoding: str | None) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number and without its trailing empty fields."""
    with opened(file, encoding) as text:
        lines = list(text)
    reader = csv.reader(lines, delimiter=delimiter_of(lines[:100]), skipinitialspace=True, strict=True)
    rows = []
    try:
        for fields in reader:
            row = [field.strip() for field in fields]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append((reader.line_num, row))
    except csv.Error as error:
        raise TrailchainError(f"{file}, line {reader.line_num}: {error}. Check the quotes there.") from None
    return rows


def _table(file: Path, pairs: Sequence[tuple[int, str, str]]) -> Grouping:
    table: dict[str, str] = {}
    for line, state, group in pairs:
        if table.setdefault(state, group) != group:
            raise TrailchainError(
                f"{file}, line {line}: {state!r} is in both {table[state]!r} and {group!r}. Keep one of the rows."
            )
    return GroupTable(table)


def _rules(file: Path, kind: str, pairs: Sequence[tuple[int, str, str]]) -> Grouping:
    if len(pairs) > MOST_RULES:
        raise TrailchainError(f"{file} has {len(pairs):,} rules; the limit is {MOST_RULES:,}. Use a state,group table.")
    rules = tuple((as_regex(kind, pattern), group) for _, pattern, group in pairs)
    for (line, pattern, _), rule in zip(pairs, rules, strict=True):
        try:
            compiled((rule,))
        except TrailchainError as error:
            raise TrailchainError(
                f"{file}, line {line}: {pattern!r:.200} is not a regular expression ({error.message}). "
                "For * wildcards, call the first column glob."
            ) from None
    return GroupRules(rules)
