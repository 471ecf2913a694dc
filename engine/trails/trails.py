"""A log as trails of numbered states."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trailchain.engine.backends.duck import Database
from trailchain.engine.counts.rows import FOLDS
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import Events, Paths
from trailchain.engine.trails.account import Account, Preparation

FoldBy = Literal["user", "trail"]


@dataclass(frozen=True, repr=False)
class Trails:
    """`relation` has a row for each trail: user_id, session_id, part, start_time, end_time, states, weight.

    The first three are unique together. `states` lists numbers from 1, which index `labels`; labels[0], the reset
    state, is None. Without users, user_id is null and one row stands for `weight` identical trails.

    Read with the option `tag`, it also has `tag`: text or null, from the trail's first event. Read with `value`, it
    has `event_values`: a double or null for each of `states`, for one copy of the trail. A run of repeats that
    --drop-self-loops joins keeps its first value. A row of an attribution table is two trails; the converting one
    ends in the state "(conversion)", which holds the row's value divided by its conversions.
    """

    db: Database
    relation: str
    labels: Sequence[str | None]
    account: Account
    options: ReadOptions
    preparation: Preparation
    files: tuple[Path, ...]
    fold_by: FoldBy
    has_users: bool
    weighted: bool
    source: Events | Paths | None = None  # the log before it was cut

    def folded(self, fold_by: FoldBy | None) -> str:
        """A view of (user_id, session_id, part, states, weight, fold). With None, every fold is 0."""
        names = None
        if fold_by == "trail":
            names = f"(select list(value order by id) as names from {self.db.constants(self.labels[1:], 'varchar')})"
        return self.db.view(
            "trails/folded",
            trails=self.relation,
            fold_by=fold_by,
            folds=FOLDS,
            names=names,
            labels="list_select(names, states)",
        )

    def __repr__(self) -> str:
        return f"<Trails: {self.account.sentences()}>"


def state_type(states: int) -> str:
    """The narrowest SQL type that numbers this many states."""
    return "utinyint" if states < 2**8 else "usmallint" if states < 2**16 else "integer"
