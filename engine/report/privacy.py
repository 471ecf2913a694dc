"""Takes the paths and states of only one user out of the results that a page shows."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from trailchain.engine.base.results import Table
from trailchain.engine.journeys.attribution.result import Attribution
from trailchain.engine.journeys.funnels.funnel import Funnel
from trailchain.engine.journeys.funnels.reach import FunnelStep
from trailchain.engine.order.verdict import Verdict
from trailchain.engine.report.memory import Case
from trailchain.engine.report.shared_paths import walkers
from trailchain.engine.trails.trails import Trails

Path = tuple[str | None, ...]


class Privacy:
    """Asks some trails whether several users took a path. In a log without users, each trail counts as one."""

    def __init__(self, trails: Trails) -> None:
        self._trails = trails.borrowed()
        self._numbers = {label: number for number, label in enumerate(trails.labels)}

    @cached_property
    def private_states(self) -> list[int]:
        """Those that only one user visited. Their names can be as telling as an id."""
        found = self._trails.db.arrays("report/private_states", walkers=walkers(self._trails))
        return sorted(found["state"].tolist())

    def attribution(self, attribution: Attribution) -> Attribution:
        private = {self._trails.labels[state] for state in self.private_states}
        states = _rows(attribution.states, [state not in private for state in attribution.states.columns["state"]])
        return replace(attribution, states=states, histories=self.histories(attribution.histories))

    def verdict(self, verdict: Verdict) -> Verdict:
        """A cause can name the states at which it was found."""
        causes = tuple(
            replace(one, text=self._unnamed(one.text), what=self._unnamed(one.what), remedy=self._unnamed(one.remedy))
            for one in verdict.causes
        )
        left_out = tuple(
            replace(one, what=self._unnamed(one.what), remedy=self._unnamed(one.remedy)) for one in verdict.left_out
        )
        return replace(verdict, causes=causes, left_out=left_out)

    def cases(self, cases: Sequence[Case]) -> list[Case]:
        """A step that nobody took after a history gives nobody away, so only the history must be shared then."""
        told = [{(*side.history, *[case.next] * bool(side.steps)) for side in (case.more, case.less)} for case in cases]
        shared = self._shared(path for paths in told for path in paths)
        return [case for case, paths in zip(cases, told, strict=True) if paths <= shared]

    def histories(self, table: Table) -> Table:
        paths = list(map(tuple, table.columns["history"]))
        shared = self._shared(paths)
        return _rows(table, [path in shared for path in paths])

    def funnel(self, funnel: Funnel) -> Funnel:
        histories = [tuple(one.history) for step in funnel.steps for one in step.histories if not one.earlier]
        onward = [path for step in funnel.steps for one in step.next for path in _onward(step, one.state)]
        shared = self._shared([*histories, *onward])
        return replace(funnel, steps=tuple(self._step(step, shared) for step in funnel.steps))

    def several_reach(self, goals: Sequence[int]) -> bool:
        [(several,)] = self._trails.db.rows("report/several_reach", walkers=walkers(self._trails, goals))
        return bool(several)

    def _unnamed(self, text: str) -> str:
        for name in (str(self._trails.labels[state]) for state in self.private_states):
            text = text.replace(f"--drop-doubles {shlex.quote(name)} ", "--drop-doubles STATE ")
            text = text.replace(repr(name), "a state that only one user visited")
        return text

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


def _rows(table: Table, kept: Sequence[bool]) -> Table:
    columns = {
        name: cells[np.array(kept, bool)] if isinstance(cells, np.ndarray) else list(compress(cells, kept))
        for name, cells in table.columns.items()
    }
    return replace(table, columns=columns)


def _onward(step: FunnelStep, following: str | None) -> list[Path]:
    """The paths from a step, which has no states if it is the trail's start."""
    states: Sequence[str | None] = step.states or [None]
    return [(state, following) for state in states]
