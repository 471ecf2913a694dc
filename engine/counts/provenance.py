"""Which stretch of which log some counts came from, told without naming a user or a file."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from trailchain.engine.base.times import duration, instant, iso
from trailchain.engine.logs.options import SHAPING, ReadOptions

if TYPE_CHECKING:
    from trailchain.engine.counts.counts import Counts

RESOURCES = frozenset({"memory_limit", "threads", "engine"})
RANGE = ("since", "until")


@dataclass(frozen=True)
class Part:
    """One run of `count`. Its trails start in the half-open range, which is unknown when the log has no times.

    `open_start` and `open_end` say that the input stopped at that edge, so that trails there may be cut short.
    """

    fingerprint: str
    since: str | None
    until: str | None
    open_start: bool
    open_end: bool

    def span(self) -> tuple[float, float] | None:
        if not (self.since or self.until):
            return None
        return (
            instant(self.since, "--since") if self.since else float("-inf"),
            instant(self.until, "--until") if self.until else float("inf"),
        )

    def __str__(self) -> str:
        return f"{self.since or 'the start'} to {self.until or 'the end'}"


@dataclass(frozen=True)
class Provenance:
    """`read_with` holds a digest of each other reading option, because --where may name users."""

    parts: tuple[Part, ...]
    read_with: Mapping[str, str]

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Provenance":
        return cls(tuple(Part(**part) for part in document["parts"]), dict(document["read_with"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def provenance_of(counts: "Counts") -> Provenance:
    return counts.provenance or Provenance((_part_of(counts),), digests(counts.options))


def digests(options: ReadOptions) -> dict[str, str]:
    told_elsewhere = SHAPING | RESOURCES | {"map", *RANGE}
    given = options.given().items()
    return {name: _digest(str(value).strip()) for name, value in given if name not in told_elsewhere}


def comparable(name: str, value: Any) -> Any:
    """An option's value in a form in which 30m equals 1800s."""
    if value is not None and name in ("gap", "min_dwell"):
        return duration(value, f"--{name.replace('_', '-')}")
    if value is not None and name in RANGE:
        return instant(value, f"--{name}")
    return sorted(set(value)) if isinstance(value, list | tuple) else value


def _part_of(counts: "Counts") -> Part:
    options, account = counts.options, counts.account
    since, until = (comparable(name, getattr(options, name)) for name in RANGE)
    open_start = open_end = False
    if account.first_time and account.last_time:
        first, last = instant(account.first_time, ""), instant(account.last_time, "")
        input_first, input_last = (instant(time, "") for time in account.input_span or (iso(first), iso(last)))
        gap = comparable("gap", options.gap) or 0
        open_start = since is None or input_first >= since - gap
        open_end = until is None or input_last < until or input_last <= last + gap
        since, until = first if since is None else since, last + 1 if until is None else until
    edges = [None if edge is None else iso(edge) for edge in (since, until)]
    labels = counts.db.constants(counts.labels, "varchar")
    [(content,)] = counts.db.rows("store/fingerprint", counts=counts.table, labels=labels, order=counts.max_order)
    return Part(_digest(f"{content} {edges}"), edges[0], edges[1], open_start, open_end)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
