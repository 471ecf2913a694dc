"""Takes the paths that only one user took out of the results that a page shows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from trailchain.engine.base.results import Table
from trailchain.engine.journeys.funnels.funnel import Funnel
from trailchain.engine.journeys.funnels.reach import FunnelStep
from trailchain.engine.report.memory import Case
from trailchain.engine.report.shared_paths import walkers
from trailchain.engine.trails.trails import Trails

Path = tuple[str | None, ...]


class Privacy:
    """Asks some trails whether several users took a path. In a log without users, each trail counts as one."""

    def __init__(self, trails: Trails) -> None:
        self._trails = trails.borrowed()
        self._numbers = {label: number for number, label in enumerate(trails.labels)}

    def cases(self, cases: Sequence[Case]) -> list[Case]:
        """A step that nobody took after a history gives nobody away, so only the history must be shared then."""
        told = [{(*side.history, *[case.next] * bool(side.steps)) for side in (case.more, case.less)} for case in cases]
        shared = self._shared(path for paths in told for path in paths)
        return [case for case, paths in zip(cases, told, strict=True) if paths <= shared]

    def histories(self, table: Table) -> Table:
        paths = list(map(tuple, table.columns["history"]))
        shared = self._shared(paths)
        kept = [path in shared for path in paths]
        columns = {
            name: cells[np.array(kept, bool)] if isinstance(cells, np.ndarray) else list(compress(cells, kept))
            for name, cells in table.columns.items()
        }
        return replace(table, columns=columns)

    def funnel(self, funnel: Funnel) -> Funnel:
        histories = [tuple(one.history) for step in funnel.steps for one in step.histories if not one.earlier]
        onward = [path for step in funnel.steps for one in step.next for path in _onward(step, one.state)]
        shared = self._shared([*histories, *onward])
        return replace(funnel, steps=tuple(self._step(step, shared) for step in funnel.steps))

    def several_reach(self, goals: Sequence[int]) -> bool:
        [(several,)] = self._trails.db.rows("report/several_reach", walkers=walkers(self._trails, goals))
        return bool(several)

    def _step(self, step: FunnelStep, shared: set[Path]) -> FunnelStep:
        earlier: set[Path] = set()
        if any(one.earlier for one in step.histories):
            passing = walkers(self._trails, [self._numbers[state] for state in step.states])
            rows = self._trails.db.rows("report/shared_before", walkers=passing)
            earlier = {(self._trails.labels[state],) for (state,) in rows}
        following = [one for one in step.next if shared.intersection(_onward(step, one.state))]
        histories = [one for one in step.histories if tuple(one.history) in (earlier if one.earlier else shared)]
        return replace(step, next=tuple(following), histories=tuple(histories))

    def _shared(self, paths: Iterable[Path]) -> set[Path]:
        asked = {tuple(self._numbers[label] for label in path) for path in paths}
        db, everyone = self._trails.db, walkers(self._trails)
        found: set[Path] = set()
        for length in sorted(set(map(len, asked))):
            runs = db.view("report/runs", walkers=everyone, length=length, goals=(), timed=False)
            own = sorted(path for path in asked if len(path) == length)
            rows = db.rows("report/shared_among", runs=runs, paths=own)
            found |= {tuple(self._trails.labels[state] for state in row) for row in rows}
        return found


def _onward(step: FunnelStep, following: str | None) -> list[Path]:
    """The paths from a step, which has no states if it is the trail's start."""
    states: Sequence[str | None] = step.states or [None]
    return [(state, following) for state in states]
