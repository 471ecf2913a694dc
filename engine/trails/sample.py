"""Whole trails as arrays: all of a small log's, and those of a sample of a large log's users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailchain.engine.base.arrays import Bools, Ints, owners, spans
from trailchain.engine.trails.tally import FOLDS
from trailchain.engine.trails.trails import Trails

FEWEST_UNITS = 200  # a sample has about this many users and trails, even if it must take only a part of each
SHORTEST_CUT = 100
BY_TRAIL = ("steps", "unit", "fold", "weight", "start_time", "end_time")


@dataclass(frozen=True)
class TrailSample:
    """Trails end to end, each closed by the reset state, 0. A place in `state` is a step: the one to that state.

    `steps`, `unit`, `fold`, `weight` and the times are by trail. A unit is a user or, where folds are by trail, a row
    of the log; its trails are neighbours, in time order. Folds are those of the counts, so a weighted row becomes a
    trail in each fold that its copies are dealt to. `carried` columns are by step. They and the times may be masked.
    """

    state: Ints
    steps: Ints
    unit: Ints
    fold: Ints
    weight: Ints
    start_time: Ints
    end_time: Ints
    carried: Mapping[str, NDArray[Any]]
    share: float  # of the log's trails

    @cached_property
    def trail(self) -> Ints:
        """The trail of each step."""
        return owners(self.steps)

    @cached_property
    def position(self) -> Ints:
        """How many events of its trail come before each step."""
        return np.asarray(np.arange(len(self.state)) - (np.cumsum(self.steps) - self.steps)[self.trail])

    def history(self, order: int) -> tuple[Ints, ...]:
        """For each step its current state, the one before that, and so on, padded with the reset state."""
        return tuple(np.roll(self.state, back) * (self.position >= back) for back in range(1, order + 1))

    def with_trails(self, trails: Ints | Bools) -> "TrailSample":
        """What is by trail, for these trails. The caller makes the steps agree."""
        return replace(self, **{name: getattr(self, name)[trails] for name in BY_TRAIL})

    def take(self, trails: Ints) -> "TrailSample":
        places = spans((np.cumsum(self.steps) - self.steps)[trails], self.steps[trails])
        return self.with_trails(trails)._with_steps(self, places)

    def of_steps(self, kept: Bools) -> "TrailSample":
        """The trails with only the events that are marked. A trail that has none left goes."""
        kept = kept & (self.state > 0)
        events = np.bincount(self.trail[kept], minlength=len(self.steps))
        left = events > 0
        places = np.flatnonzero((kept | (self.state == 0)) & left[self.trail])
        return replace(self.with_trails(left), steps=events[left] + 1)._with_steps(self, places)

    def _with_steps(self, source: "TrailSample", places: Ints) -> "TrailSample":
        carried = {name: column[places] for name, column in source.carried.items()}
        return replace(self, state=source.state[places], carried=carried)

    def joined(self, other: "TrailSample") -> "TrailSample":
        """These trails and then those of other units, without the carried columns."""
        other = replace(other, unit=other.unit + self.unit.max() + 1)
        columns = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("state", *BY_TRAIL)}
        return TrailSample(**columns, carried={}, share=self.share)

    def of_trails(self, kept: Bools) -> "TrailSample":
        return self.of_steps(kept[self.trail])


def sample_trails(trails: Trails, steps: int | None = None, *, copies: int = 1) -> TrailSample:
    """Trails with about this many steps in all, or all of them. The same log gives the same sample.

    A trail that would fill much of a sample is cut short. Each one that is drawn is given `copies` times.
    """
    db, account, by_user = trails.db.borrowed(), trails.account, trails.fold_by == "user"
    share = min(1, steps / (account.events + account.trails)) if steps else 1
    fewest = min(FEWEST_UNITS, max((steps or 0) // SHORTEST_CUT, FOLDS))
    user_share = share_of_users(trails, share)
    trail_share = min(1, max(share, fewest / account.trails) / user_share)
    longest = None
    if steps and share < 1:
        longest = max(steps // min(fewest, account.trails), FOLDS)
        longest *= 1 if account.trails * share < fewest else 4  # unless the cut is what makes the sample small
    carried = list(trails.source.carried)
    table = db.table(
        "trails/sample",
        trails=trails.relation,
        lists=["states", *(f"each_{name}" for name in carried)],
        by_user=by_user,
        user_share=user_share,
        trail_share=trail_share,
        longest=longest,
        copies=copies,
        folds=FOLDS,
        labels=None if by_user else db.constants(trails.labels[1:], "varchar"),
    )
    by_trail = db.arrays("trails/sample_trails", sample=table)
    by_step = db.arrays("trails/sample_steps", sample=table, carried=carried)
    return TrailSample(by_step.pop("state"), **by_trail, carried=by_step, share=user_share * trail_share)


def share_of_users(trails: Trails, share: float) -> float:
    """The share of users to draw for this share of the trails. It is higher if they are few."""
    if trails.fold_by != "user" or share >= 1:
        return 1
    [(users,)] = trails.db.execute(f"select approx_count_distinct(user_id) from {trails.relation}")
    return float(min(1, max(share, FEWEST_UNITS / users)))
