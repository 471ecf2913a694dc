"""Groups states by a table, by ordered rules or by keeping a few, and reads the file that --map names."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.relations import CONVERSION
from trailchain.engine.logs.text_files import delimiter_of, opened

OTHER = "(other)"
Rule = tuple[str, str]  # a regular expression, and its group
_SPECIAL = r"][\\.^$*+?(){}|"
MOST_RULES = 1000
_TABLE_HEADERS = {"state", "page", "url", "path", "label", "event", "name", "from"}
_GROUP_HEADERS = {"group", "topic", "category", "section", "area", "to"}
_RULE_HEADERS = {"pattern", "regex", "regexp", "rule", "glob", "prefix"}
_ESCAPED = re.compile(r"^'(?:('* .*|.* '*)'|('*[=+\-@\t\r].*))\Z", re.DOTALL)  # as in sql/output/escapes.sql


@dataclass(frozen=True)
class GroupTable:
    table: Mapping[str, str]

    @cached_property
    def groups(self) -> frozenset[str]:
        return frozenset([*self.table.values(), OTHER])

    def apply(self, labels: Sequence[str]) -> list[str]:
        """Each label's group. One that the table leaves out stays as it is if it names a group."""
        return [self.table.get(label) or (label if label in self.groups else OTHER) for label in labels]


@dataclass(frozen=True)
class GroupRules:
    rules: tuple[Rule, ...]

    @cached_property
    def groups(self) -> frozenset[str]:
        return frozenset([*(group for _, group in self.rules), OTHER])

    def apply(self, labels: Sequence[str]) -> list[str]:
        """Each label's group, by the first rule that matches. With none, it stays as it is if it names a group."""
        match = compiled(self.rules).Match
        matches = (match(label.encode(errors="replace")) for label in labels)
        return [
            self.rules[min(found)][1] if found else label if label in self.groups else OTHER
            for label, found in zip(labels, matches, strict=True)
        ]


@dataclass(frozen=True)
class TopStates:
    keep: tuple[str, ...]

    @classmethod
    def of(cls, number: int, visits: Mapping[str, int], *, grouped: bool) -> "TopStates":
        """The commonest states. If they are `grouped` already, the leftovers are not one of them."""
        states = visits.keys() - {CONVERSION} - ({OTHER} if grouped else set())
        return cls(tuple(sorted(sorted(states, key=lambda state: (-visits[state], state))[:number])))

    @cached_property
    def other(self) -> str:
        """The name for all the rest, which no kept state has."""
        name = OTHER
        while name in self.keep:
            name = f"({name})"
        return name

    @cached_property
    def groups(self) -> frozenset[str]:
        return frozenset([*self.keep, self.other])

    def apply(self, labels: Sequence[str]) -> list[str]:
        return [label if label in self.groups else self.other for label in labels]


Grouping = GroupTable | GroupRules | TopStates


def is_grouped(labels: Sequence[str], grouping: Grouping) -> bool:
    """Whether all of a log's labels are groups already, as in a simulated one, which a catch-all rule would pool."""
    if not (isinstance(grouping, GroupRules) and len(labels) > 1 and grouping.groups.issuperset(labels)):
        return False
    *others, last = grouping.rules
    catches_all = all(compiled((last,)).Match(group.encode(errors="replace")) for group in grouping.groups)
    return catches_all and all(
        group in (label, OTHER) for label, group in zip(labels, GroupRules(tuple(others)).apply(labels), strict=True)
    )


def grouping_from_json(document: Mapping[str, Any]) -> Grouping:
    if "keep" in document:
        return TopStates(tuple(map(str, document["keep"])))
    if "table" in document:
        return GroupTable({label: str(group) for label, group in dict(document["table"]).items()})
    rules = tuple((str(pattern), str(group)) for pattern, group in document["rules"])
    compiled(rules)
    return GroupRules(rules)


@lru_cache(maxsize=16)
def compiled(rules: tuple[Rule, ...]) -> Any:
    """The rules as one matcher. RE2 takes linear time whatever the patterns, and Python's `re` does not."""
    import re2

    settings = re2.Options()
    settings.log_errors, settings.max_mem = False, 2**28
    matcher = re2.Set.SearchSet(settings)
    try:
        for pattern, _ in rules:
            re2.compile(pattern, settings)  # unlike the set, this says what is wrong
            matcher.Add(pattern.encode())
        matcher.Compile()
    except re2.error as error:
        cause = error.args[0]
        raise TrailchainError(cause.decode(errors="replace") if isinstance(cause, bytes) else cause) from None
    return matcher


def as_regex(kind: str, pattern: str) -> str:
    """The regular expression for a rule of this kind."""
    if kind not in ("glob", "prefix"):
        return pattern
    plain = re.sub(f"[{_SPECIAL}]", r"\\\g<0>", pattern)
    return "^" + plain if kind == "prefix" else "(?s)^" + plain.replace(r"\*", ".*") + "$"


def as_like(regex: str) -> str | None:
    """The LIKE pattern, escaped with !, for a regular expression that `as_regex` could have made."""
    piece = rf"\\[{_SPECIAL}]|[^{_SPECIAL}]"
    match = re.fullmatch(rf"\^((?:{piece})*)|\(\?s\)\^((?:{piece}|\.\*)*)\$", regex)
    if not match:
        return None
    pieces = re.findall(rf"{piece}|\.\*", match[2] if match[1] is None else f"{match[1]}.*")
    return "".join("%" if item == ".*" else re.sub("[!%_]", r"!\g<0>", item[-1]) for item in pieces)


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
            row = [_ESCAPED.sub(r"\1\2", field.strip()) for field in fields]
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
