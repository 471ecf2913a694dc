"""`paths`: the commonest paths from a state, to one, between two or before the exit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Unpack

from trailchain.engine.base.api import public
from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.labels import labels_named
from trailchain.engine.base.options import Reading, ReadOptions, Several
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import END, START, percent, plural, printable
from trailchain.engine.base.times import seconds_text
from trailchain.engine.charts.bars import Labels
from trailchain.engine.charts.chart import Chart, present
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.counts.count import counts_of
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import RESET
from trailchain.engine.journeys.named_states import meant, numbers_of, readings_of
from trailchain.engine.journeys.observed_paths.charts import (
    SHOWN_GROUPS,
    SHOWN_PATHS,
    flow_chart,
    groups_chart,
    paths_chart,
)
from trailchain.engine.journeys.observed_paths.lists import ObservedPath, PathList
from trailchain.engine.journeys.observed_paths.tally import Anchor, PathTally, Ranking
from trailchain.engine.journeys.sides import Sides, pooling_note, tagged_by
from trailchain.engine.logs.kinds import Log, SavedFiles, SparkLog, kind_of
from trailchain.engine.trails.account import Account
from trailchain.engine.trails.trails import Trails, trails_of

DEFAULT_LENGTH, DEFAULT_LENGTH_BETWEEN, LONGEST = 3, 8, 50
REST = "(all other paths)"


@dataclass(frozen=True, repr=False)
class ObservedPaths(Drawing):
    """The commonest paths. Their `n` and the `remainder` add up to `total`, the visits to the anchor.

    With no anchor they are those of all `lengths`, each of which has a total of its own. `groups` count the same paths.
    Between two states, `arrived` visits get to the second in the end, which counts do not tell.
    """

    input: Account
    start: tuple[str, ...]
    end: tuple[str, ...]
    exits: bool
    length: int
    total: int
    remainder: int
    arrived: int | None
    paths: tuple[ObservedPath, ...]
    lengths: tuple[PathList, ...]
    groups: tuple[PathList, ...]
    pooled_groups: int
    lone_groups: tuple[str, ...] = field(default=(), repr=False)  # of one user each, which no chart names

    def parts(self) -> list[str | Table]:
        return [self.input.sentences(), self._summary(), *map(self._shown, self._whole_lists())]

    def tables(self) -> dict[str, Table]:
        formats = {"path": "", "n": ",d", "share": ".1%", "median_seconds": ".1f"}
        tables = {"paths": Table.of("The commonest paths", self.paths, formats, "paths")}
        if not self.groups:
            return tables
        each = Table.of("", [path for group in self.groups for path in group.paths], formats)
        columns = {"group": [group.group for group in self.groups for _ in group.paths], **each.columns}
        return {"groups": Table("The same in each group", columns, {"group": "", **formats}, name="groups"), **tables}

    _subject = "The commonest paths"

    @property
    def charts(self) -> dict[str, Chart]:
        lists = [whole for whole in self._whole_lists() if whole.paths]
        labels = Labels(path.path for whole in lists for path in whole.paths[:SHOWN_PATHS])
        charts: dict[str, Chart | None] = {}
        for whole in reversed(lists):
            ending, total = f"_{whole.length}" * (whole is not lists[-1]), self._total(whole, labels)
            groups = [group for group in self.groups if group.length == whole.length]
            charts[f"groups{ending}"] = groups_chart(whole, groups, labels, self.lone_groups)
            charts[f"paths{ending}"] = paths_chart(whole, labels, total)
            if not self.lengths:
                charts["flow"] = flow_chart(whole, labels, total, forward=bool(self.start))
        return present(**charts)

    def _setting_of_charts(self) -> list[str]:
        return [self.input.sentences(), self._summary()]

    def _nothing_drawn(self) -> str:
        return f"No path of up to {plural(self.length, 'state')} was taken, so there is nothing to draw."

    def _whole_lists(self) -> Sequence[PathList]:
        return self.lengths or [PathList(None, self.length, self.total, self.remainder, self.paths)]

    def _total(self, whole: PathList, labels: Labels) -> str:
        """What a list's shares are of."""
        if self.lengths:
            return f"the {whole.total:,} histories of {plural(whole.length, 'state')}"
        if self.exits or (self.start and whole.paths[0].path[0] is None):
            return f"the {'ends' if self.exits else 'starts'} of {plural(whole.total, 'trail')}"
        anchor = [labels.quoted([state]) for state in self.start or self.end]
        where = plural(len(anchor), "state") if anchor[2:] else " or ".join(anchor)
        return f"the {plural(whole.total, 'visit')} to {where}"

    def _summary(self) -> str:
        start, end, visits = " or ".join(self.start), " or ".join(self.end), plural(self.total, "visit")
        listed = self.total - self.remainder
        if self.lengths:
            text = "These are the commonest histories of each length. A share is of all histories of that length."
        elif start and end:
            text = f"Of {visits} to {start}, {listed:,} ({percent(listed / self.total)}) got to {end} by these paths."
            if self.arrived is not None:
                text += f" {self.arrived - listed:,} got there by others, or in more than {self.length} states, and "
                text += f"{self.total - self.arrived:,} were not seen to get there."
        elif self.paths[0].path[0] is None and start:
            text = f"These paths begin {percent(listed / self.total)} of {plural(self.total, 'trail')}."
        else:
            whole = f"the ends of {plural(self.total, 'trail')}" if self.exits else f"the {visits} to {start or end}"
            text = f"These paths {'follow' if start else 'lead to'} {percent(listed / self.total)} of {whole}."
        if (groups := len({group.group for group in self.groups})) > SHOWN_GROUPS:
            text += f" The {SHOWN_GROUPS} largest of {groups} groups are shown; --json and --table give them all."
        return f"{text} {pooling_note(self.pooled_groups)}".strip()

    def _shown(self, whole: PathList) -> Table:
        def counts(own: PathList) -> list[int]:
            return [path.n for path in own.paths] + [own.remainder] * bool(whole.remainder)

        def shares(own: PathList) -> list[float | None]:
            return [n / own.total if own.total else None for n in counts(own)]

        rest = "(all other visits)" if self.start and self.end else REST
        columns: dict[str, Sequence[object]] = {
            "path": [*(path.path for path in whole.paths), *[rest] * bool(whole.remainder)],
            "n": counts(whole),
            "share": shares(whole),
        }
        formats = {"path": "", "n": ",d", "share": ".1%"}
        if any(path.median_seconds for path in whole.paths):
            columns["median_time"] = [seconds_text(path.median_seconds) for path in whole.paths]
            columns["median_time"] = [*columns["median_time"], *[None] * bool(whole.remainder)]
            formats["median_time"] = "s"
        groups = [group for group in self.groups if group.length == whole.length]
        largest = sorted(groups, key=lambda group: -group.total)[:SHOWN_GROUPS]
        for group in (group for group in groups if group in largest):
            name = f"{printable(str(group.group))} ({group.total:,})"
            columns[name], formats[name] = shares(group), ".1%"
        title = f"Histories of {plural(whole.length, 'state')}" if self.lengths else "The commonest paths"
        return Table(title + (", with their share in each group" if groups else ""), columns, formats)


@public
def paths(
    log: Log,
    *,
    start: Several = None,
    end: Several = None,
    exits: bool = False,
    length: int | None = None,
    top: int = 10,
    by: str | None = None,
    **options: Unpack[Reading],
) -> ObservedPaths:
    """The `top` commonest paths from the state `start`, to `end`, between the two, or with `exits` to a trail's end.

    With none of these, it gives the commonest histories of each length. `start` and `end` may be several states,
    and a lone `start` may be "(start)", for the ways that trails begin.
    `length` counts a path's states, the anchor included: 3 by default, and up to 8 between two states. `by` sets the
    groups of a column side by side. Counts can stand for the log, without times or groups.
    """
    starts, ends = (tuple(dict.fromkeys(labels_named(states))) for states in (start, end))
    if exits and (starts or ends):
        raise TrailchainError("--exits cannot go with --from or --to. A path from a state shows where its trail ends.")
    check_whole("top", top, 1, 10**9)
    if length is not None:
        check_whole("length", length, 2 if exits or (starts and ends) else 1, LONGEST)
    usual = DEFAULT_LENGTH_BETWEEN if starts and ends else DEFAULT_LENGTH
    data, length = _read(log, tagged_by(by, log, options), length, usual)
    (starts, first), (ends, last) = _named(starts, START, data, "--from"), _named(ends, END, data, "--to")
    if RESET in (*first, *last):
        if len(first + last) > 1:
            raise TrailchainError(f"--from {START} and --to {END} each stand alone. A funnel may begin at {START}.")
        check_whole("length", length, 2, LONGEST)
        exits, ends = bool(last), ()
    anchor = Anchor(first, True, last) if first else Anchor([RESET] if exits else last)
    sides = Sides.by_tag(data.db, data.relation) if by else None
    stage("counting paths")
    tally = PathTally(data, anchor, length, sides)
    rankings = {size: tally.ranking(size, top) for size in ([length] if anchor.states else range(1, length + 1))}
    whole = list(_lists(rankings, data.labels, None, -1))
    total = sum(one.total for one in whole)
    knows_arrivals = anchor.goals and isinstance(data, Trails)
    return ObservedPaths(
        input=data.account,
        start=starts,
        end=ends,
        exits=exits,
        length=length,
        total=total,
        remainder=sum(one.remainder for one in whole),
        arrived=int(tally.visits(f"s2 != {RESET}")[-1]) if knows_arrivals else None,
        paths=tuple(path for one in whole for path in one.paths),
        lengths=() if anchor.states else tuple(whole),
        groups=tuple(
            one
            for side, name in enumerate(sides.names if sides else ())
            for one in _lists(rankings, data.labels, name, side)
        ),
        pooled_groups=sides.pooled if sides else 0,
        lone_groups=sides.of_one_user(data.db, data.relation) if sides else (),
    )


def _read(log: Log, options: ReadOptions, length: int | None, usual: int) -> tuple[Trails | Counts, int]:
    """The log's trails, or its counts if that is all there is, and the length of paths."""
    kind = kind_of(log, options)
    if options.tag or not isinstance(kind, Counts | SavedFiles | SparkLog):
        return trails_of(kind, options, times=True), length or usual
    counts = counts_of(kind, (length or usual) - 1 if isinstance(kind, SparkLog) else None, options, folded=False)
    length = length or max(min(usual, counts.max_order + 1), 2)
    if length > counts.max_order + 1:
        raise TrailchainError(
            f"These counts hold paths of up to {plural(counts.max_order + 1, 'state')}, not {length}. "
            f"Name the log itself, or count it with --max-order {length - 1}."
        )
    return counts, length


def _named(names: Sequence[str], edge: str, data: Trails | Counts, option: str) -> tuple[tuple[str, ...], list[int]]:
    """The states that an option means, and their numbers. `edge` is the trail's, unless a state has that name."""
    names = tuple(dict.fromkeys(name for text in names for name in meant(readings_of(text), data.labels)))
    states = [name for name in names if name != edge or name in data.labels]
    return names, numbers_of(states, data.labels, data.plan, option) + [RESET] * (len(states) < len(names))


def _lists(
    rankings: dict[int, Ranking], labels: Sequence[str | None], group: str | None, side: int
) -> Iterator[PathList]:
    for length, ranking in rankings.items():
        total, n, seconds = int(ranking.total[side]), ranking.n[:, side].tolist(), ranking.median_seconds[:, side]
        found = tuple(
            ObservedPath([labels[state] for state in path], own, own / (total or 1), None if math.isnan(t) else t)
            for path, own, t in zip(ranking.paths, n, seconds.tolist(), strict=True)
        )
        if ranking.total[-1]:
            yield PathList(group, length, total, total - sum(n), found)
