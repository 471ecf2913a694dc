"""Groups states by a table, by ordered rules, or by keeping a few."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.relations import CONVERSION

OTHER = "(other)"
Rule = tuple[str, str]  # a regular expression, and its group
_SPECIAL = r"][\\.^$*+?(){}|"


@dataclass(frozen=True)
class GroupTable:
    table: Mapping[str, str]

    @cached_property
    def groups(self) -> frozenset[str]:
        return frozenset([*self.table.values(), OTHER])

    def apply(self, labels: Sequence[str]) -> list[str]:
        """A label that the table leaves out stays as it is if it names a group."""
        return [self.table.get(label) or (label if label in self.groups else OTHER) for label in labels]


@dataclass(frozen=True)
class GroupRules:
    rules: tuple[Rule, ...]

    @cached_property
    def groups(self) -> frozenset[str]:
        return frozenset([*(group for _, group in self.rules), OTHER])

    def apply(self, labels: Sequence[str]) -> list[str]:
        """The first rule that matches wins. A label that none matches stays as it is if it names a group."""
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
