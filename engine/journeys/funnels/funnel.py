"""`funnel`: who gets how far through a series of steps, how fast, and what those who stop have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

from trailchain.engine.base.api import public
from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.labels import State, label_of
from trailchain.engine.base.options import Duration, Reading, parsed
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural, precise_percent
from trailchain.engine.base.times import duration_text, seconds_text
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.journeys.funnels.histories import History, next_steps, telling_histories
from trailchain.engine.journeys.funnels.progress import LARGE_LOG, Progress, Rows
from trailchain.engine.journeys.funnels.reach import FunnelGroup, FunnelStep, GroupReach, Reach, Reaches, compared
from trailchain.engine.journeys.funnels.steps import Steps, steps_of
from trailchain.engine.journeys.sides import Sides, inflation_note, pooling_note, tagged_by
from trailchain.engine.logs.kinds import Log
from trailchain.engine.order.discoveries import check_rate
from trailchain.engine.trails.open_trails import AUTO, Export, OpenTrails, allowance, parsed_horizon, refuse_horizon

EXAMINED_TRAILS = 10_000  # at each step of a large log
FEW_GROUPS = 6
SHOWN_HISTORIES, SHOWN_NEXT = 3, 3  # at each step; histories in each direction


@dataclass(frozen=True, repr=False)
class Funnel(Drawing):
    """How far trails get. With `by`, `groups` are set beside the `baseline`, and `different` says if any differs.

    Weights that were scaled up count each trail `inflation` times, which tests and intervals allow for.
    """

    input: Rows
    within_seconds: float | None
    unit: Literal["user", "trail"]
    inflation: float
    false_discovery_rate: float
    open_trails: OpenTrails
    steps: tuple[FunnelStep, ...]
    tested_histories: int
    groups: tuple[FunnelGroup, ...]
    baseline: str | None
    different: bool | None
    pooled_groups: int

    def parts(self) -> list[str | Table]:
        parts: list[str | Table] = [self.input.sentences(), self.summary(), self._reach_table()]
        if self.groups:
            parts += [self._comparison(), *self._group_tables()]
        parts += [self._next_table(), self._history_finding(), self._history_table()]
        return [part for part in parts if len(part)]

    def tables(self) -> dict[str, Table]:
        steps = {"step": list(range(1, len(self.steps) + 1))}
        nested = ("states", "next", "histories")
        steps |= {name: cells for name, cells in Table.of("", self.steps, {}).columns.items() if name not in nested}
        tables = {"steps": Table("Steps", steps, name="steps")}
        for name in ("next", "histories"):
            owners = [(number, one) for number, step in enumerate(self.steps, 1) for one in getattr(step, name)]
            tables[name] = _long(name, "step", owners)
        if self.groups:
            each = [(group.group, step) for group in self.groups for step in group.steps]
            return {"groups": _long("groups", "group", each), **tables}
        return tables

    _subject = "Who gets how far"

    @property
    def charts(self) -> dict[str, Chart]:
        from trailchain.engine.journeys.funnels.charts import funnel_charts  # one that draws nothing starts sooner

        return funnel_charts(self.steps, sorted(self.groups, key=self._prominence), self._differs)

    def _setting_of_charts(self) -> list[str]:
        return [self.input.sentences(), self.summary()]

    def summary(self) -> str:
        """How many trails get through."""
        first, last = self.steps[0], self.steps[-1]
        window = "" if self.within_seconds is None else f" within {duration_text(self.within_seconds)}"
        entering = plural(first.reached, "trail") + (f" at {first.name}" if first.states else "")
        text = f"Of {entering}, {last.reached:,} got through to {last.name}{window}"
        rate, interval = _rate(last.rate), f"(95% interval {_interval(last.rate_low, last.rate_high)})"
        if open_trails := self.open_trails.sentences():
            soon = f" within {duration_text(self.open_trails.horizon_seconds or 0)}" * self.open_trails.cut
            text += f". {open_trails} Rates and times are for the {first.in_time:,} that had time"
            text += f", of which {rate} get through{soon} {interval}."
        else:
            text += f": {rate} {interval}."
        return f"{text} {inflation_note(f'{round(self.inflation, 1):,g} times')}" if self.inflation > 1 else text

    def _reach_table(self) -> Table:
        return _shown(
            "Steps: rates and times run from the first", [{"step": [s.state]} | self._row(s) for s in self.steps]
        )

    def _row(self, step: Reach) -> dict[str, Any]:
        later = step is not self.steps[0] and step.rate is not None
        row: dict[str, Any] = {"reached": f"{step.reached:,}"}
        if self.open_trails.sentences():
            row["in time"] = f"{step.in_time:,}"
        return row | {
            "rate": _rate(step.rate) if later else None,
            "95% interval": _interval(step.rate_low, step.rate_high) if later else None,
            "of previous": percent(step.step_rate) if later and step.step_rate is not None else None,
            "median time": seconds_text(step.median_seconds) if later else None,
            "90% by": seconds_text(step.p90_seconds) if later else None,
        }

    def _comparison(self) -> str:
        tested = [(group, step) for group in self.groups for step in group.steps if step.q_value is not None]
        found = [(group, step) for group, step in tested if self._differs(step)]
        if not tested:
            text = f"There is nothing to compare: no trail outside the group {self.baseline} enters the funnel in time."
            if not next(group for group in self.groups if group.group == self.baseline).steps[0].in_time:
                text = f"There is nothing to compare with: no trail of {self.baseline} enters the funnel in time."
        elif not found:
            text = f"No group was found to differ from the baseline group, {self.baseline}."
            text += " A difference as large as the intervals allow could still be there."
        else:
            group, step = min(found, key=lambda pair: (pair[1] is not pair[0].steps[-1], pair[1].p_value))
            text = (
                f"The group {group.group} differs from {self.baseline}: {_rate(step.rate)} reach {step.name}, "
                f"against {_rate((step.rate or 0) - (step.difference or 0))}. A * marks each difference "
                f"that stands at a false discovery rate of {self.false_discovery_rate * 100:g}%."
            )
        return f"{text} Each {self.unit} is one piece of evidence. {pooling_note(self.pooled_groups)}".strip()

    def _differs(self, step: GroupReach) -> bool:
        return step.q_value is not None and step.q_value <= self.false_discovery_rate

    def _prominence(self, group: FunnelGroup) -> tuple[bool, bool, int]:
        """A long table is cut short, so the baseline and the groups that differ come first, and then the largest."""
        return group.group != self.baseline, not any(map(self._differs, group.steps)), -group.steps[0].in_time

    def _group_tables(self) -> list[Table]:
        """Every step for a few groups. For many, the last and those at which any differs."""
        tables = []
        for number in range(1, len(self.steps)):
            telling = number == len(self.steps) - 1 or any(self._differs(one.steps[number]) for one in self.groups)
            if len(self.groups) > FEW_GROUPS and not telling:
                continue
            rows = []
            for group in sorted(self.groups, key=self._prominence):
                step = group.steps[number]
                figures = self._row(step)
                row = {"group": group.group, "reached": f"{step.in_time:,} of {group.steps[0].in_time:,}"}
                rows.append(
                    row
                    | {name: figures[name] for name in ("rate", "of previous", "median time")}
                    | _difference(step, "*" if self._differs(step) else "")
                )
            tables.append(_shown(f"Step {number + 1}, {self.steps[number].name}, by group", rows))
        return tables

    def _next_table(self) -> Table:
        rows = [
            {"stop at": "" if place else [step.state], "trails": "" if place else f"{step.stopped:,}"}
            | {"next": one.state, "share": f"{one.share:.1%}"}
            for step in self.steps
            for place, one in enumerate(step.next[:SHOWN_NEXT])
        ]
        return _shown("What those who stop did next", rows, words=("stop at", "next"))

    def _history_finding(self) -> str:
        found, tested = sum(len(step.histories) for step in self.steps), self.tested_histories
        if len(self.steps) == 2 and not self.steps[0].states:
            text = "No history comes before the start. To see which ones matter, add a --step before the last."
        elif not tested:
            text = "There are too few trails, or their histories are too alike, to test whether history matters."
        elif not found:
            text = f"None of the histories tested ({tested:,}) was found to change the chance of going on."
        else:
            text = (
                f"The chance of going on differs after {found:,} of the histories tested ({tested:,}), at a false "
                f"discovery rate of {self.false_discovery_rate * 100:g}%. A history need not be the cause."
            )
        if sampled := [f"{percent(step.examined)} at {step.name}" for step in self.steps[:-1] if step.examined < 1]:
            text += f" Next steps and histories are from a sample of the {self.unit}s: {', '.join(sampled)}."
            text += " --examine sets its size."
        return text

    def _history_table(self) -> Table:
        rows = [
            {"history": one.text(step.name), "trails": f"{one.trails:,}", "go on": percent(one.rate)}
            | {"others": percent(one.baseline), **_difference(one)}
            for step in self.steps
            for sign in (1, -1)
            for one in [one for one in step.histories if one.difference * sign > 0][:SHOWN_HISTORIES]
        ]
        return _shown("The clearest histories: how many go on after each, and after all others", rows)


def _rate(share: float | None) -> str:
    return precise_percent(share) if share else "0%"


def _interval(low: float | None, high: float | None) -> str:
    return f"{_rate(low)} to {_rate(high)}"


def _difference(one: GroupReach | History, mark: str = "") -> dict[str, str | None]:
    if one.difference is None:
        return {"difference": None, "95% interval": None}
    spec = "+.1%" if (one.difference_high or 0) - (one.difference_low or 0) > 0.01 else "+.2%"
    interval = f"{one.difference_low:{spec}} to {one.difference_high:{spec}}"
    return {"difference": f"{mark}{one.difference:{spec}}", "95% interval": interval}


def _shown(title: str, rows: Sequence[Mapping[str, Any]], words: Sequence[str] = ()) -> Table:
    """Rows of text. All columns but the first and the `words` are figures, and those that are empty are left out."""
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    words = [*words, *list(columns)[:1]]
    formats = {name: "" if name in words else "s" for name, cells in columns.items() if name in words or any(cells)}
    return Table(title, columns, formats)


def _long(name: str, owner: str, records: Sequence[tuple[Any, Any]]) -> Table:
    columns = Table.of("", [record for _, record in records], {}).columns
    columns = {owner: [key for key, _ in records], **{key: cells for key, cells in columns.items() if key != "states"}}
    return Table(name.title(), columns, name=name)


@public
def funnel(
    log: Log,
    steps: Steps,
    *,
    within: Duration = None,
    by: str | None = None,
    baseline: State | None = None,
    horizon: Duration = None,
    examine: int | None = None,
    false_discovery_rate: float = 0.05,
    **options: Unpack[Reading],
) -> Funnel:
    """Counts the trails that take the `steps` in order, with any events between, and finds what goes with stopping.

    A step is a state or a list of states. The first may be None, the trail's start, as it is before a lone step.
    `within` limits the time from the first step, and a trail counts at the
    furthest step that any of its attempts reaches. `by` compares the groups of a column with the `baseline` group.
    `horizon` is the time that each trail gets to finish: a duration, "none", or by default learnt where it matters.
    Next steps and histories come from about `examine` trails at each step: all, or 10,000 in a log of over 2 million
    rows. `false_discovery_rate` is the share of false alarms allowed among histories, and among groups.
    """
    asked, wanted = parsed_horizon(horizon), steps_of(steps)
    window = None if within is None else parsed("within", Duration, within).microseconds
    if examine is not None:
        check_whole("examine", examine, 1)
    check_rate(false_discovery_rate)
    if baseline is not None and by is None:
        raise TrailchainError("--baseline cannot apply: there is no --by.")
    progress = Progress.of(log, tagged_by(by, log, options), wanted, window, lean=examine is not None)
    sides = Sides.by_tag(progress.db, progress.table) if by else None
    open_trails, limits = _time_to_finish(progress, asked, sides)
    judged = _judged(progress, limits)
    [reaches] = Reaches(progress, judged, "0", 1).figures()
    groups, baseline = compared(progress, judged, sides, label_of(baseline)) if sides else ([], None)

    stage("testing histories")
    if progress.weighted:  # a sample of the rows could miss the heaviest
        examine = None
    elif progress.input.rows > LARGE_LOG:
        examine = examine or EXAMINED_TRAILS
    shares = [min(examine / reach.in_time, 1) if examine and reach.in_time else 1 for reach in reaches]
    read, table = progress.examined(shares[:-1])
    following = next_steps(read, _judged(replace(progress, table=table), limits), shares[:-1])
    settings = {"one_each": progress.one_each, **limits}
    histories, tested = telling_histories(read, table, shares[:-1], settings, false_discovery_rate, progress.inflation)
    onward = [reach.in_time for reach in (*reaches[1:], reaches[-1])]
    q = [step.q_value for group in groups for step in group.steps if step.q_value is not None]
    return Funnel(
        input=progress.input,
        within_seconds=None if window is None else window / 1e6,
        unit="user" if progress.by_user else "trail",
        inflation=progress.inflation,
        false_discovery_rate=false_discovery_rate,
        open_trails=open_trails,
        steps=tuple(
            FunnelStep(**vars(reach), stopped=reach.in_time - on, examined=share, next=(*after,), histories=(*before,))
            for reach, on, share, after, before in zip(reaches, onward, shares, following, histories, strict=True)
        ),
        tested_histories=tested,
        groups=tuple(groups),
        baseline=baseline,
        different=min(q) <= false_discovery_rate if q else None,
        pooled_groups=sides.pooled if sides else 0,
    )


def _time_to_finish(progress: Progress, asked: int | str, sides: Sides | None) -> tuple[OpenTrails, dict[str, Any]]:
    """Which trails are judged, as the templates take it. Here a trail begins when it first enters the funnel."""
    db, limits = progress.db, dict.fromkeys(("first", "end", "horizon", "patience", "cut"))
    if progress.edges is None:
        refuse_horizon(asked)
        return OpenTrails(), limits
    export = Export(db, progress.table, *progress.edges, sides.sql if sides else "0", progress.entries)
    export = export.without_strays(progress.source.relation)
    start, end = export.start, export.end
    # Groups need exactly the same time. One rate is nearer to the final one with all that was seen of the earliest.
    found = allowance([export], asked, outcome="level", cut=bool(sides) or asked != AUTO, keep=0.5 if sides else 0.2)
    if found.horizon_seconds is not None:
        horizon, lead_in = found.microseconds()
        patience = min(horizon, (end - start) // 3) if asked == AUTO else horizon
        limits = {"first": start + lead_in, "end": end, "horizon": horizon, "patience": patience, "cut": found.cut}
    return found, limits


def _judged(progress: Progress, limits: dict[str, Any]) -> str:
    return progress.db.view("journeys/funnels/judged", progress=progress.table, steps=len(progress.steps), **limits)
