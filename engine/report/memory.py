"""Where memory matters: the states that gain most from it, and concrete cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

import numpy as np

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts.bars import Labels as BarLabels
from trailchain.engine.charts.bars import Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.counts.rows import RESET
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.report.histories import History

Labels = Sequence[str | None]

SHOWN_STATES = 8
PRIVATE = "(states of only one user)"
NEGLIGIBLE = 0.005  # of the top state's gain
SHOWN_CASES = 5
LEAST_SUPPORT = 30
# Cases are picked from thousands of comparisons, so one must stand this many standard errors clear of chance.
LEAST_Z = 5
COMPARED = 20  # histories at a time, and next steps of each
STATE_FORMATS = {"state": "", "share_of_gain": ".1%", "share_of_visits": ".1%", "own_gain": "+.1%"}


@dataclass(frozen=True)
class Outcome:
    """How often one step followed a history: `steps` of `support`. A leading None is the trail's start."""

    history: list[str | None]
    steps: int
    support: int

    @property
    def share(self) -> float:
        return self.steps / self.support


@dataclass(frozen=True)
class Case:
    """Two histories that differ only in their oldest state, and how often each was followed by `next`."""

    next: str | None
    more: Outcome
    less: Outcome


@dataclass(frozen=True)
class StateGains:
    """What an order saves over order 1 at each state, held out. `ranked` has the states that gain, best first.

    The first few have `names`, their `shares` of what all those gain and of the `visits`, and their `own` gains.
    """

    ranked: list[int]
    names: list[str]
    shares: list[float]
    visits: list[float]
    own: list[float]

    @classmethod
    def of(cls, evaluation: Evaluation, order: int, labels: Labels, private: Sequence[int]) -> "StateGains | None":
        """The `private` states count as one, in the place of the first."""
        place = np.arange(len(evaluation.state_steps))
        place[list(private)] = pool = private[0] if private else RESET
        before, after, steps = (
            np.bincount(place, figures) for figures in (*evaluation.state_bits[[1, order]], evaluation.state_steps)
        )
        saved = before - after
        saved[RESET] = 0
        ranked = [state for state in np.argsort(-saved, kind="stable").tolist() if saved[state] > 0]
        shown = [state for state in ranked[:SHOWN_STATES] if saved[state] >= NEGLIGIBLE * saved[ranked[0]]]
        if shown in ([], [pool]):
            return None
        shares, visits = saved[shown] / saved[ranked].sum(), steps[shown] / steps[RESET + 1 :].sum()
        names = [PRIVATE if state == pool else str(labels[state]) for state in shown]
        return cls(ranked, names, shares.tolist(), visits.tolist(), (saved[shown] / before[shown]).tolist())

    def chart(self) -> Chart:
        names, held, labels = self.names, sum(self.shares), BarLabels([self.names])
        series = [Series("Share of the gain", self.shares), Series("Share of all visits", self.visits)]
        title = f"History matters most at {labels.quoted(names[:1])}: {percent(self.shares[0])} of the gain"
        if held < 0.5:
            title = f"The gain is spread widely: the top {len(names)} states hold {percent(held)} of it"
        columns = dict(zip(STATE_FORMATS, (names, self.shares, self.visits, self.own), strict=True))
        return Chart(
            title,
            "Each state's part of the held-out gain. Where that exceeds its part of the visits, the way there matters "
            "more than usual." + cut_note(len(names), len(self.ranked), "the states that gain most"),
            Table("", columns, STATE_FORMATS),
            bars([labels.path([state]) for state in names], series),
            {"share_of_gain": series[0].name, "share_of_visits": series[1].name, "own_gain": "Less surprise there"},
        )


def cases(histories: Sequence[History], states: Sequence[int], labels: Labels) -> list[Case]:
    """The clearest contrast at each of the first `states` that have one and, if those are few, their next clearest."""
    siblings: dict[int, dict[tuple[int, ...], list[History]]] = defaultdict(lambda: defaultdict(list))
    for history in histories:
        if len(history.states) > 1 and history.support >= LEAST_SUPPORT:
            siblings[history.states[-1]][history.states[1:]].append(history)
    of_states = (_cases_at(siblings[state], labels) for state in states if state in siblings)
    found: list[list[Case]] = []
    for own in islice(filter(None, of_states), SHOWN_CASES):
        told = {earlier[0].next for earlier in found}
        found.append(sorted(own, key=lambda case: case.next in told))  # another next step tells another story
    ranks = sorted((rank, state) for state, own in enumerate(found) for rank in range(len(own)))[:SHOWN_CASES]
    return [found[state][rank] for rank, state in sorted(ranks, key=itemgetter(1))]


def _cases_at(siblings: Mapping[tuple[int, ...], Sequence[History]], labels: Labels) -> list[Case]:
    """One state's cases, clearest first, from the shortest histories that show any contrast."""
    for length in sorted(set(map(len, siblings))):
        groups = [group[:COMPARED] for suffix, group in siblings.items() if len(suffix) == length]
        if contrasts := [contrast for group in groups for contrast in _contrasts(group, labels)]:
            return [case for _, case in sorted(contrasts, key=itemgetter(0), reverse=True)]
    return []


def _contrasts(group: Sequence[History], labels: Labels) -> Iterator[tuple[float, Case]]:
    """For each common next step, the two histories that differ most widely and surely, and a score for that."""
    following = np.unique(np.concatenate([history.next[np.argsort(-history.n)[:COMPARED]] for history in group]))
    n = np.array([[history.n[history.next == state].sum() for state in following] for history in group])
    support = np.array([[history.support] for history in group])
    share = n / support
    # On the arcsine scale a share's variance is 1 / support, whatever the share.
    angle = 2 * np.arcsin(np.sqrt(share))
    z = (angle[:, None] - angle[None]) / np.sqrt(1 / support[:, None] + 1 / support[None])
    scores = np.where(z >= LEAST_Z, z * (share[:, None] - share[None]), 0).reshape(-1, len(following))
    for step in np.flatnonzero(scores.any(axis=0)):
        pair = divmod(int(scores[:, step].argmax()), len(group))
        sides = (Outcome([labels[state] for state in group[i].states], int(n[i, step]), group[i].support) for i in pair)
        yield float(scores[:, step].max()), Case(labels[following[step]], *sides)
