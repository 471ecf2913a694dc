"""How far each trail gets. A large log is read for the events of the steps alone, where the options allow it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions, ShapeOptions
from trailchain.engine.base.progress import stage
from trailchain.engine.base.text import plural
from trailchain.engine.base.times import iso
from trailchain.engine.journeys.funnels.steps import Step, states_of
from trailchain.engine.journeys.open_trails import edges_of
from trailchain.engine.logs.kinds import Frame, Lists, Log, LogFiles, kind_of
from trailchain.engine.logs.relations import TIME, Events, Paths
from trailchain.engine.trails.on_duckdb import BYTES_PER_EVENT
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.tally import STATE_BITS, nothing_left, state_type
from trailchain.engine.trails.trails import Trails, cut, open_log, trails_of, warn_of_doubtful_users, whole_trails

LARGE_LOG = 2_000_000  # rows


@dataclass(frozen=True)
class Rows:
    """What was read. `rows` equals `kept` plus the sum of `dropped`."""

    rows: int
    kept: int
    dropped: Mapping[str, int]
    first_time: str | None
    last_time: str | None

    def sentences(self) -> str:
        dates = f", {self.first_time[:10]} to {self.last_time[:10]}" if self.first_time and self.last_time else ""
        dropped = ", ".join(f"{rows:,} ({reason})" for reason, rows in self.dropped.items())
        return f"Read {plural(self.rows, 'row')}{dates}." + (f" Dropped {dropped}." if dropped else "")


@dataclass(frozen=True)
class Progress:
    """`table` has a row for each trail that enters the funnel, as sql/journeys/funnels/progress.sql describes.

    `trails` is what it was made from, and has `labels`. Unless they are `whole`, they hold only the steps' events.
    """

    db: Database
    table: str
    trails: str
    labels: Sequence[str | None]
    whole: Trails | None
    source: Events | Paths
    plan: Plan
    steps: list[list[str]]
    window: int | None
    input: Rows
    edges: tuple[int, int] | None  # of the export, if its events have dates

    @classmethod
    def of(cls, log: Log, options: ReadOptions, steps: Sequence[Step], window: int | None, *, lean: bool) -> "Progress":
        """With `lean`, a log of any size is read as a large one is."""
        if not isinstance(kind := kind_of(log, options), LogFiles | Lists | Frame):
            return cls._of_trails(trails_of(kind, options, times=True), steps, window)
        db, source, plan = open_log(kind, options)
        if isinstance(source, Events) and _is_plain(source, plan) and (lean or db.size(source.relation) > LARGE_LOG):
            return cls._of_events(db, source, plan, steps, window)
        return cls._of_trails(whole_trails(db, source, plan, times=True), steps, window)

    @classmethod
    def _of_trails(cls, read: Trails, steps: Sequence[Step], window: int | None) -> "Progress":
        states, account, source = states_of(steps, read.labels, read.plan), read.account, read.source
        rows = Rows(account.rows, account.kept, account.dropped, account.first_time, account.last_time)
        table = _followed(read.db, read.relation, read.labels, source, states, window)
        edges = edges_of(read)
        return cls(read.db, table, read.relation, read.labels, read, source, read.plan, states, window, rows, edges)

    @classmethod
    def _of_events(
        cls, db: Database, source: Events, plan: Plan, steps: Sequence[Step], window: int | None
    ) -> "Progress":
        survey = {reason: rest for reason, *rest in db.rows("journeys/funnels/survey", events=source.relation)}
        dropped = {reason: rows for reason, (rows, *_) in survey.items() if reason is not None}
        if None not in survey:
            raise nothing_left(dropped)
        kept, first, last = survey[None]
        dates = (iso(first), iso(last)) if source.dated else (None, None)
        if not dropped:
            source = replace(source, relation=db.view("trails/all_kept", events=source.relation))
        names = sorted({name for step in steps for reading in step.readings for name in reading})
        visits = dict(db.rows("journeys/funnels/visits", events=source.relation, names=names))
        labels = [None, *sorted(visits)]
        known = labels
        if not all(name in visits for step in steps for name in step.names(labels)):  # for the advice
            known = [None, *sorted(label for (label,) in db.rows("trails/raw_labels", events=source.relation))]
        states = states_of(steps, known, plan)
        stage("ordering events")
        trails = _steps_alone(db, source, sorted(visits), sum(visits.values()))
        warn_of_doubtful_users(db, trails)
        table = _followed(db, trails, labels, source, states, window)
        rows = Rows(kept + sum(dropped.values()), kept, dropped, *dates)
        edges = (first, last) if source.dated else None
        return cls(db, table, trails, labels, None, source, plan, states, window, rows, edges)

    @property
    def by_user(self) -> bool:
        """Whether users are known. The copies of a weighted trail come from different ones."""
        return self.source.has_users and not (self.whole and self.whole.weighted)

    @property
    def one_each(self) -> bool:
        """Whether each unit of evidence surely has one trail."""
        return not self.by_user or (isinstance(self.source, Events) and not self.whole and not _has_sessions(self.plan))

    def with_whole_trails(self, shares: Sequence[float]) -> "Progress":
        """The progress of whole trails: at least those in the sample that has these `shares` of each step."""
        if self.whole:
            return self
        values = {"events": self.source.relation, "progress": self.table, "shares": shares}
        events = self.db.table("journeys/funnels/sampled_events", **values)
        carried = {TIME: "time"} if self.source.timed else {}
        read = cut(self.db, replace(self.source, relation=events, carried=carried, tagged=False), self.plan)
        table = _followed(self.db, read.relation, read.labels, read.source, self.steps, self.window)
        return replace(self, table=table, trails=read.relation, labels=read.labels, whole=read)

    def numbers(self, step: int) -> list[int]:
        return _numbers(self.labels, self.steps[step])


def has_times(source: Events | Paths) -> bool:
    return isinstance(source, Events) and source.timed and source.has_unit


def _has_sessions(plan: Plan) -> bool:
    return plan.options.session != "none"


def _is_plain(source: Events, plan: Plan) -> bool:
    """Whether a trail is all the events of a session, so that others cannot change how the steps' events fall."""
    return not (source.weighted or source.order_keys or plan.options.given(ShapeOptions) or any(plan.steps()))


def _steps_alone(db: Database, source: Events, labels: Sequence[str], rows: int) -> str:
    """Trails of only the events with these labels, which are numbered from 1."""
    trails = db.table_in_shards(
        "trails/cut_packed",
        rows * BYTES_PER_EVENT,
        events=db.view("journeys/funnels/step_events", events=source.relation, names=labels),
        states=f"(select id + 1 as id, value as label from {db.constants(labels, 'varchar')})",
        state_bits=STATE_BITS,
        state_type=state_type(len(labels)),
        timed=source.timed,
        tie_sampling=2**31,
        gap=None,
        carried=[TIME] if source.timed else [],
    )
    return db.table("journeys/funnels/tagged", trails=trails, events=source.relation) if source.tagged else trails


def _numbers(labels: Sequence[str | None], states: Sequence[str]) -> list[int]:
    """A sample may lack all of a step's states. It then gets the reset state, which no trail holds."""
    return [labels.index(state) for state in states if state in labels] or [0]


def _followed(
    db: Database,
    trails: str,
    labels: Sequence[str | None],
    source: Events | Paths,
    steps: Sequence[Sequence[str]],
    window: int | None,
) -> str:
    if window is not None and not has_times(source):
        raise TrailchainError(
            "--within cannot apply: the log does not give the time of each event. Name it with --time."
        )
    stage("following each trail")
    values: dict[str, Any] = {"steps": [_numbers(labels, states) for states in steps], "window": window}
    return db.table("journeys/funnels/progress", trails=trails, timed=has_times(source), tagged=source.tagged, **values)
