"""Other logs made from the one that was read: a sample, filtered copies, and a first-order twin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.text import percent
from trailchain.engine.base.times import Time
from trailchain.engine.counts.count import count
from trailchain.engine.counts.counts import Counts
from trailchain.engine.fitters.fit import fit
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.trails import Trails, cut

SAMPLED_EVENTS = 400_000
SEED = 0


@dataclass(frozen=True)
class Sample:
    """A part of a log: `share` of the `whole` log's users, or of its trails if it has too few users."""

    whole: Trails
    trails: Trails
    share: float
    counts: Counts

    @classmethod
    def of(cls, whole: Trails, counts: Counts) -> "Sample":
        trails, share = _sampled(whole)
        return cls(whole, trails, share, counts if share == 1 else count(trails, max_order=counts.max_order))

    def sentence(self) -> str:
        if self.share == 1:
            return ""
        account = self.trails.account
        return (
            f"This uses a random sample of the {self.whole.fold_by}s: {account.events:,} events "
            f"({percent(account.events / self.whole.account.events)} of the log) in {account.trails:,} trails."
        )

    def cut_at(self, gap: Time) -> Trails | None:
        """The same users' events, from the log that is already open, cut at pauses. None if there are none."""
        whole, source = self.whole, self.whole.source
        assert isinstance(source, Events)
        by_user = self.share < 1 and whole.fold_by == "user"
        if by_user:
            events = whole.db.table("report/sampled_users", relation=source.relation, share=self.share)
            source = replace(source, relation=events)
        trails = cut(whole.db, source, whole.plan.with_options(gap=gap))
        if trails.account.trails == (self.trails if by_user else whole).account.trails:
            return None
        return trails if by_user or self.share == 1 else _sampled(trails)[0]


def _sampled(whole: Trails) -> tuple[Trails, float]:
    db, share = whole.db, SAMPLED_EVENTS / whole.account.events
    if share > 0.5:
        return whole, 1
    table = db.table(f"report/sampled_{whole.fold_by}s", relation=whole.relation, share=share)
    return (_read_again(whole, table), share) if db.execute(f"select 1 from {table} limit 1") else (whole, 1)


def filtered(trails: Trails, **filters: Any) -> Trails:
    return _read_again(trails, trails.relation, **filters)


def _read_again(like: Trails, table: str, **filters: Any) -> Trails:
    """The trails in `table`, whose states are numbered as those of `like` are."""
    db = like.db
    paths = db.view("report/paths", trails=table, labels=db.constants(like.labels[1:], "varchar"))
    return cut(db, Paths(relation=paths, has_users=like.fold_by == "user"), Plan(ReadOptions(**filters)))


class Twin:
    """A log with no memory: as many trails, drawn from the first-order chain of a real one."""

    def __init__(self, real: Trails, counts: Counts) -> None:
        self._like = replace(real, fold_by="trail")
        chain = fit(counts, method="fixed", order=1, smoothing="none")
        simulation = chain.simulate(real.account.trails, seed=SEED)
        self._states, self._ends = simulation.states, np.cumsum(simulation.lengths)

    def trails(self, pause_share: float = 0) -> Trails:
        """With `pause_share`, trails are cut after that share of their steps, at random."""
        pauses = np.flatnonzero(np.random.default_rng(SEED).random(len(self._states)) < pause_share) + 1
        states, ends = self._states.tolist(), np.union1d(self._ends, pauses).tolist()
        lists = [states[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        db = self._like.db
        return _read_again(self._like, db.view("report/simulated", lists=db.constants(lists, "integer[]")))
