"""All that the checks need of a log, as small arrays, so that the log itself can be let go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trailchain.engine.base.errors import NoTrailsError, flag
from trailchain.engine.base.progress import quietly
from trailchain.engine.logs.relations import TIME, Events, Paths
from trailchain.engine.order.causes.grouping import Grouping, grouped_twin, is_dense
from trailchain.engine.order.causes.habits import Habits, suspect_of
from trailchain.engine.order.causes.steps import Suspect, one_by_one
from trailchain.engine.order.causes.ties import SMALLEST_SHARE
from trailchain.engine.order.causes.weights import TopRows, as_table, weights_of
from trailchain.engine.trails.heavy_users import HeavyUsers, heavy_users
from trailchain.engine.trails.plan import Plan, grouped
from trailchain.engine.trails.sample import FEWEST_UNITS, TrailSample, sample_trails, share_of_users
from trailchain.engine.trails.trails import Trails, cut

WHOLE_STEPS, SAMPLED_STEPS = 100_000, 80_000  # a log of up to the first is examined whole
LONG_TRAILS = 0.02  # of the log's period: the start of a longer trail does not date its steps
GROUPING = ("map", "top_states")


@dataclass(frozen=True)
class Evidence:
    """A sample `as_read`, and again after each of the `removals` that take SQL. `sample` is the last."""

    as_read: TrailSample
    removals: Sequence[tuple[Suspect, TrailSample]]
    sample: TrailSample
    labels: Sequence[str | None]
    grouping: Grouping | None
    top_rows: TopRows | None
    whole: bool
    dated: bool
    ties_are_ordered: bool
    unchecked: tuple[str, ...]


def evidence_of(trails: Trails) -> Evidence:
    with quietly():
        return _Gathering(replace(trails, source=replace(trails.source, carried=_times_of(trails)))).evidence()


def _times_of(trails: Trails) -> dict[str, str]:
    return {name: own for name, own in trails.source.carried.items() if name == TIME}


class _Gathering:
    """Takes faults out of the log one by one, and keeps a sample after each."""

    def __init__(self, trails: Trails) -> None:
        self.db, self.weighted = trails.db.borrowed(), trails.weighted
        self.read = trails = as_table(trails)
        self.inflation, self.top_rows = weights_of(trails)
        self.trails, self.plan = self.inflation.undone(trails) if self.inflation else trails, trails.plan
        steps = self.trails.account.events + self.trails.account.trails
        self.share = 1 if steps <= WHOLE_STEPS else SAMPLED_STEPS / steps
        self.sample, self.labels = self._sampled(self.trails), trails.labels
        self.removals: list[tuple[Suspect, TrailSample]] = []

    def evidence(self) -> Evidence:
        deflated, first = self.trails, self.sample
        heavy = self._without_heavy_users()
        self._with_short_trails()
        as_read = heavy or first
        if self.inflation:
            self.removals.insert(0, (self.inflation.suspect, as_read))
            copies = max(round(self.inflation.factor), 2)  # drawing copies one by one would undo it too
            as_read = sample_trails(self.read) if self.share == 1 else self._sampled(deflated, copies=copies)
        options, source = self.plan.options, self.read.source
        by_area = options.grid or options.min_dwell or (options.outside and self.plan.maps)
        grouping = self._grouping() if self.plan.groupings and not by_area else None
        unchecked = ["change_over_time"] * (not source.dated) + ["filter"] * bool(by_area)
        about = self.top_rows, self.share == 1, source.dated, bool(getattr(source, "order_keys", 0)), tuple(unchecked)
        return Evidence(as_read, self.removals, self.sample, self.labels, grouping, *about)

    def _sampled(self, trails: Trails, share: float | None = None, copies: int = 1) -> TrailSample:
        share = self.share if share is None else share
        steps = None if share >= 1 else max(round(share * (trails.account.events + trails.account.trails)), 1)
        return sample_trails(trails, steps, copies=copies)

    def _without_heavy_users(self) -> TrailSample | None:
        """If there are any, gives a sample in which they have their share of the events."""
        if not (heavy := heavy_users(self.trails)):
            return None
        ordinary, others, theirs = self._parted(heavy)
        habits = Habits.of(others, theirs)
        if not habits.are_a_fault(heavy):
            return None
        # A sample cuts long trails short, so only the whole log tells how large the smallest robot is.
        if (
            self.share == 1
            and (fewer := heavy_users(self.trails, habits.smallest_robot - 1))
            and fewer.users < heavy.users
        ):
            heavy, (ordinary, others, theirs) = fewer, self._parted(fewer)
        self.trails, self.sample, self.plan = ordinary, others, self.plan.with_options(max_events=heavy.limit)
        self.removals.append((suspect_of(heavy), others))
        return others.joined(theirs)

    def _parted(self, heavy: HeavyUsers) -> tuple[Trails, TrailSample, TrailSample]:
        ordinary = heavy.part_of(self.trails)
        return ordinary, self._sampled(ordinary), self._sampled(heavy.part_of(self.trails, heavy=True))

    def _with_short_trails(self) -> None:
        """Cuts the log again, without --min-length, or else for the times that a check needs."""
        plan, timed = self.plan, self._needs_times()
        if not (plan.options.min_length or (timed and TIME not in self.sample.carried)):
            return
        self.plan = plan.with_options(min_length=None)
        if again := self._cut_again(self.plan, timed):
            self.sample, trails = again
            self.labels = trails.labels
            if plan.options.min_length:
                self.removals.append((_filter(plan, ["min_length"]), self.sample))
                if self.weighted and self.share == 1:  # the filter hides that a table has a round number of rows
                    self.top_rows = weights_of(as_table(trails))[1]

    def _needs_times(self) -> bool:
        source, sample = self.read.source, self.sample
        if not (isinstance(source, Events) and source.timed):
            return False
        tied = (self.read.account.tied_share or 0) > SMALLEST_SHARE and not source.order_keys
        lasting = np.average(sample.end_time - sample.start_time, weights=sample.steps)
        return bool(
            tied or (source.dated and lasting > LONG_TRAILS * (sample.end_time.max() - sample.start_time.min()))
        )

    def _grouping(self) -> Grouping | None:
        plan = self.plan
        bare = plan.with_options(top_states=None, drop_self_loops=False, drop_doubles=())
        if not (again := self._cut_again(replace(bare, groupings=()), self._needs_times())):
            return None
        sample, labels = again[0], again[1].labels
        names = grouped(list(map(str, labels[1:])), plan.groupings, plan.spared)
        groups = np.unique(["", *names], return_inverse=True)[1]
        twin = grouped_twin(one_by_one(sample), groups, drop_self_loops=plan.options.drop_self_loops)
        suspect = _filter(plan, [name for name in GROUPING if name in plan.shaping()])
        return Grouping(suspect, twin, sample if is_dense(sample) else None, labels)

    @cached_property
    def _some_rows(self) -> Events | Paths:
        """The log's rows for the sample's users or, without users, for as many trails."""
        source, key, share = self.read.source, "user_id", share_of_users(self.trails, self.share)
        if not (source.has_users or self.weighted):
            key, share = "part", max(self.share, FEWEST_UNITS / self.read.account.trails)
        if share >= 1:
            return source
        return replace(
            source, relation=self.db.table("trails/some_users", relation=source.relation, key=key, share=share)
        )

    def _cut_again(self, plan: Plan, timed: bool) -> tuple[TrailSample, Trails] | None:
        """A sample under another plan, and the trails that it is drawn from."""
        try:
            trails = cut(self.db.borrowed(), replace(self._some_rows, carried={TIME: "time"} if timed else {}), plan)
        except NoTrailsError:
            return None
        trails = self.inflation.undone(as_table(trails)) if self.inflation else trails
        steps = trails.account.events + trails.account.trails
        return self._sampled(trails, 1 if steps <= 1.5 * WHOLE_STEPS else SAMPLED_STEPS / steps), trails


def _filter(plan: Plan, names: Sequence[str]) -> Suspect:
    used = " and ".join(flag(name) + f" {plan.shown(name)}" * (name != "map") for name in names)
    return Suspect("filter", f"the filter {used}", "leaving it out mends that")
