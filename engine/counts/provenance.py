"""Which stretch of which log some counts came from, told without naming a user or a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import itemgetter

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import warn
from trailchain.engine.base.times import instant, iso
from trailchain.engine.trails.account import Account
from trailchain.engine.trails.plan import microseconds
from trailchain.engine.trails.records import digest

EMPTY = "0"  # the fingerprint of counts of no trail, which cannot count one twice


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

    @classmethod
    def of(cls, content: int, account: Account, options: ReadOptions) -> "Part":
        """The part for counts whose hash is `content`."""
        since, until = microseconds(options.since), microseconds(options.until)
        open_start = open_end = False
        if account.first_time and account.last_time:
            first, last = instant(account.first_time), instant(account.last_time)
            input_first, input_last = map(instant, account.input_span) if account.input_span else (first, last)
            gap = microseconds(options.gap) or 0
            open_start = since is None or input_first >= since - gap
            open_end = until is None or input_last < until or input_last <= last + gap
            since, until = first if since is None else since, last + 1 if until is None else until
        edges = [None if edge is None else iso(edge) for edge in (since, until)]
        return cls(digest(f"{content} {edges}") if account.events else EMPTY, edges[0], edges[1], open_start, open_end)

    def span(self) -> tuple[float, float]:
        return instant(self.since) if self.since else -math.inf, instant(self.until) if self.until else math.inf

    def __str__(self) -> str:
        return f"{self.since or 'the start'} to {self.until or 'the end'}"


def warn_of_open_edges(part: Part, account: Account, options: ReadOptions) -> None:
    if account.input_span and options.since and part.open_start:
        warn(
            f"The input begins at {account.input_span[0]}, which is not clear of --since. A trail that began before "
            "it may be counted as a new one. Include earlier events, unless the log starts here."
        )
    if account.input_span and options.until and part.open_end:
        warn(
            f"The input ends at {account.input_span[1]}, which is not clear of --until and of the trails that it "
            "keeps. Some may be cut short. Include later events, unless the log ends here."
        )


def check_distinct(parts: Sequence[tuple[str, Part]], allow_overlap: bool) -> None:
    """Refuses parts, each beside the name of the counts that hold it, that may count a trail twice."""
    holders: dict[str, str] = {}
    for name, part in parts:
        if part.fingerprint in holders and part.fingerprint != EMPTY:
            raise TrailchainError(f"{holders[part.fingerprint]} and {name} hold the same counts. Leave one out.")
        holders[part.fingerprint] = name
    timed = sorted(((*part.span(), name, part) for name, part in parts if part.since or part.until), key=itemgetter(0))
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
