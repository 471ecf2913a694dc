"""Cloned states, after Borges and Levene: the in-paths of a state share a clone if they lead on alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from trailchain.engine.base.arrays import Bools, Ints, group, join_columns, sort_order, totals
from trailchain.engine.base.ranges import check_number, check_whole
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import plural
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.fitters.clone.clusters import Pools, Vectors, cluster
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.assembly import ALONE, ContextMap

MIXED = -1
MOST_LISTED = 10_000


def fit_clone(training: Training, *, gamma: float, min_visits: int = 0, order: int | None = None) -> Fitted:
    check_number("gamma", gamma, 0, 1)
    check_whole("min_visits", min_visits, 0)
    if order is not None:
        check_whole("order", order, 1)
    levels = training.tree.levels[1:]
    clone: Ints = np.arange(levels[0].contexts)
    for level, state in islice(zip(levels, training.tree.of_current_state(clone), strict=True), 1, None):
        clone = _upgraded(level, state, clone[level.parent], levels[0].support > min_visits, gamma)
    paths = _InPaths.of(training.tree, clone)
    listed, states = paths.tables(training.counts.labels)
    clones = sum(states.columns["clones"])
    remark = f"{plural(len(states), 'state')} of {training.counts.states:,} became {plural(clones, 'clone')}."
    if not len(states):
        remark = "No state needed a clone."
    remark += f" Through order {len(levels)}, every in-path is within {gamma:g} of the probabilities that serve it"
    remark += f", in states with more than {plural(min_visits, 'visit')}." if min_visits else "."
    complete = len(listed) == sum(states.columns["in_paths"])
    if not complete:
        remark += f" The {MOST_LISTED:,} commonest in-paths are listed; the saved model's `contexts` view has them all."
    found = {"cloned_states": len(states), "clones": _by_clone(listed), "all_listed": complete}
    fields = {"gamma": gamma, "min_visits": min_visits, **found}
    return Fitted(paths.map(), fields, [remark, listed, states] if len(states) else [remark])


def _upgraded(level: Level, state: Ints, clone: Ints, clonable: Bools, gamma: float) -> Ints:
    """The clone of each context of a level, from the one that serves it so far."""
    vectors = Vectors(level.context, level.next, level.n)
    inaccurate = np.bincount(state, Pools.of(vectors, clone).inaccurate(gamma)[clone]) > 0
    chosen = (inaccurate & clonable)[state]
    if chosen.any():
        clone[chosen] = clone.max() + 1 + cluster(vectors.of(chosen), state[chosen], clone[chosen], gamma)
    return group(clone).of_row


@dataclass(frozen=True)
class _InPaths:
    """The shortest contexts that tell the clones apart: for each, its order, its number at that order and its clone."""

    tree: ContextTree
    order: Ints
    context: Ints
    clone: Ints

    @classmethod
    def of(cls, tree: ContextTree, clone: Ints) -> "_InPaths":
        """From the clones of the top order's contexts."""
        parts = []
        for order in range(len(tree.levels) - 1, 0, -1):
            parent = tree.levels[order].parent
            shared = np.empty(tree.levels[order - 1].contexts, np.int64)
            shared[parent] = clone
            shared[parent[(shared[parent] != clone) | (order == 1)]] = MIXED
            context = np.flatnonzero((clone != MIXED) & (shared[parent] == MIXED))
            parts.append((np.full(len(context), order), context, clone[context]))
            clone = shared
        return cls(tree, *join_columns(parts))

    def map(self) -> ContextMap:
        pool = np.where(np.bincount(self.clone)[self.clone] > 1, self.clone, ALONE)
        kept, pools = {}, {}
        for order in np.unique(self.order).tolist():
            rows, size = self.order == order, self.tree.levels[order].contexts
            kept[order] = np.bincount(self.context[rows], minlength=size) > 0
            pools[order] = np.full(size, ALONE)
            pools[order][self.context[rows]] = pool[rows]
        return ContextMap(self.tree, kept, pools if (pool != ALONE).any() else {})

    def tables(self, labels: Sequence[str | None]) -> tuple[Table, Table]:
        """The in-paths of the cloned states, and those states. The most visited come first."""
        state, visits = self._states_and_visits()
        cloned = np.flatnonzero(self.order > 1)
        size, of_state = totals(self.clone, visits, len(self.clone)), totals(state, visits, len(labels))
        most = of_state.max()
        keys = most - of_state[state], state, most - size[self.clone], self.clone, most - visits
        rows = cloned[sort_order([key[cloned] for key in keys])]
        first = np.flatnonzero(np.diff(state[rows], prepend=RESET))
        in_paths = np.diff(first, append=len(rows))
        number = np.cumsum(np.diff(self.clone[rows], prepend=MIXED) != 0)
        number -= np.repeat(number[first] - 1, in_paths)
        shown = np.sort(sort_order([most - visits[rows]])[:MOST_LISTED])
        earlier = (self.tree.history_columns(self.order[row], self.context[row])[:-1] for row in rows[shown])
        paths = {
            "state": [labels[s] for s in state[rows[shown]]],
            "clone": number[shown],
            "in_path": [[labels[int(s)] for s in path] for path in earlier],
            "visits": visits[rows[shown]],
        }
        states = {
            "state": [labels[s] for s in state[rows[first]]],
            "visits": of_state[state[rows[first]]],
            "in_paths": in_paths.tolist(),
            "clones": number[first + in_paths - 1].tolist(),
        }
        return (
            Table(
                "The clone of each in-path",
                paths,
                {"state": "", "clone": "d", "in_path": "", "visits": ",d"},
                "(start)",
            ),
            Table("The cloned states", states, dict.fromkeys(states, ",d") | {"state": ""}),
        )

    def _states_and_visits(self) -> tuple[Ints, Ints]:
        state, visits = np.empty_like(self.context), np.empty_like(self.context)
        for order, current in enumerate(self.tree.of_current_state(self.tree.levels[1].state), 1):
            rows = self.order == order
            state[rows], visits[rows] = current[self.context[rows]], self.tree.levels[order].support[self.context[rows]]
        return state, visits


def _by_clone(listed: Table) -> list[dict[str, Any]]:
    return [
        {"state": state, "clone": clone, "in_paths": [row["in_path"] for row in rows]}
        for (state, clone), rows in groupby(listed.records(), itemgetter("state", "clone"))
    ]
