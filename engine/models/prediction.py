"""The likeliest next states after one history, in microseconds: plain Python over the model's arrays."""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, find, owners, pair_keys, spans, totals
from trailchain.engine.base.errors import check_whole
from trailchain.engine.base.labels import label_of
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import listing, path_text, percent, plural
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.adaptive.adaptation import Adjusted
from trailchain.engine.models.additions import Additions
from trailchain.engine.models.contexts import NONE, ROOT
from trailchain.engine.models.model_arrays import ModelTables

if TYPE_CHECKING:
    import pandas as pd

Entry = tuple[float, int, int]  # probability, state, raw count

Z_95 = 1.959964
CACHED_LISTS = 2**15
LONGEST_SHORT_LIST = 64
CACHED_LONG_LISTS = 2**6
FORMATS = {"state": "", "probability": ".2%", "low": ".2%", "high": ".2%", "count": ",d"}
MANY = {"rank": int, "state": object, "probability": float, "low": float, "high": float, "count": int}
MANY |= {"support": int, "chance": float}
_PROBABILITY = itemgetter(0)


@dataclass(frozen=True, slots=True)
class NextState:
    """One prediction. `count` is how often it followed the context, and `low` and `high` are a 95% interval.

    An adaptive model's adjusted probabilities have no interval.
    """

    state: str | None
    probability: float
    low: float | None
    high: float | None
    count: int


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """The likeliest next states.

    `context` is the end of the history that was used, and `support` the training steps behind its distribution.
    `chance` is that of reaching the goal, for a model that has one.
    """

    context: list[str | None]
    support: int
    predictions: list[NextState]
    unknown_states: list[str]
    chance: float | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({} if self.chance is None else {"chance": self.chance})

    def parts(self) -> list[str | Table]:
        adjusted = any(row.low is None for row in self.predictions)
        text = f"After {path_text(self.context)}" if self.context else "With no history"
        text += f" ({plural(self.support, 'step')} in the training log){', adjusted by the whole trail' * adjusted}:"
        if self.unknown_states:
            result = "" if adjusted else ", so it uses only what came after"
            text = f"The model has never seen {listing(self.unknown_states)}{result}. {text}"
        formats = {name: spec for name, spec in FORMATS.items() if not (adjusted and name in ("low", "high"))}
        goal = [] if self.chance is None else [f"The model's chance of reaching the goal is {percent(self.chance)}."]
        return [text, Table.of("", self.predictions, formats, "predictions"), *goal]


class Predictor:
    def __init__(self, arrays: ModelTables, additions: Additions) -> None:
        self._adaptation, self._chance = additions.adaptation, additions.chance
        contexts, table = arrays.contexts, arrays.distributions
        self._arrays, self._table, self._width = arrays, table, table.width
        self._labels, self._numbers = arrays.labels, arrays.numbers
        children = np.cumsum(np.bincount(contexts.parent + 1, minlength=len(contexts) + 1))
        # Indexing a memoryview gives Python numbers, several times faster than indexing an array.
        self._children, self._older, self._serving = _views(children, contexts.state, contexts.distribution)
        self._starts, self._parent, self._backoff = _views(table.starts, table.parent, table.backoff)
        self._next, self._n, self._probability, self._support = _views(
            table.next, table.n, table.probability, table.support
        )
        self._effects = _views(*arrays.design_effects or ())
        self._short_lists = lru_cache(CACHED_LISTS)(self._likeliest)
        self._long_lists = lru_cache(CACHED_LONG_LISTS)(self._likeliest)

    def predict(
        self,
        known: list[str | None],
        top: int,
        skip_end: bool = False,
        skip_seen: bool = False,
        given: Mapping[str, Any] = {},
    ) -> Prediction:
        """What follows a history of the model's own states, which begins with None if it reaches the trail's start."""
        if type(top) is not int or top < 1:  # the full check takes a microsecond
            check_whole("top", top, 1)
        length, distribution, short = self._match(known)
        context, support = known[len(known) - length :], self._support[distribution]
        unknown = [*dict.fromkeys(state for state in known if state and state not in self._numbers)]
        if not (skip_end or skip_seen or self._adaptation or self._chance):
            entries = self._lookup(distribution, short, top)
            return Prediction(context, support, self._next_states(entries, distribution), unknown)
        own = {label: number for number, label in enumerate(unknown, self._width)}
        history = [own[state] if state in own else self._numbers[state] for state in known]
        whole = history[:1] == [RESET]
        skipped = {*(history[whole:] if skip_seen else ()), RESET if skip_end else NONE}
        if adjusted := self._adaptation and self._adaptation.after(history, given):
            listed = [
                NextState(self._labels[s] if s < self._width else unknown[s - self._width], p, None, None, count)
                for p, s, count in self._adjusted(distribution, top, skipped, adjusted)
            ]
        else:
            listed = self._next_states(self._lookup_without(distribution, short, top, skipped), distribution)
        chance = self._chance.after(history[whole:], mid_trail=not whole) if self._chance else None
        return Prediction(context, support, listed, unknown, chance)

    def predict_many(
        self,
        histories: Iterable[list[str | None]],
        top: int,
        skip_end: bool,
        skip_seen: bool,
        given: Mapping[str, Sequence[Any]],
    ) -> tuple[Ints, "pd.DataFrame"]:
        """A frame with `top` rows or fewer for each history, and the number of each row's history."""
        import pandas as pd

        check_whole("top", top, 1)
        # Histories with one ending get one answer. A state more tells if the history is longer than its context.
        whole = skip_seen or self._adaptation or self._chance
        ending = slice(None if whole else -self._arrays.contexts.order - 1, None)
        cases: dict[tuple[tuple[str | None, ...], tuple[str | None, ...]], int] = {}
        values = zip(*(map(label_of, column) for column in given.values()), strict=True) if given else repeat(())
        keys = ((tuple(history[ending]), own) for history, own in zip(histories, values, strict=False))
        of_history = np.array([cases.setdefault(key, len(cases)) for key in keys], np.int64)
        answers = [
            self.predict(list(known), top, skip_end, skip_seen, dict(zip(given, own, strict=True)))
            for known, own in cases
        ]
        records = [
            (rank, item.state, item.probability, item.low, item.high, item.count, answer.support, answer.chance)
            for answer in answers
            for rank, item in enumerate(answer.predictions, 1)
        ]
        distinct = pd.DataFrame(records, columns=list(MANY), dtype=object).astype(MANY)
        distinct = distinct if self._chance else distinct.drop(columns="chance")
        sizes = np.array([len(answer.predictions) for answer in answers], np.int64)
        rows = spans((np.cumsum(sizes) - sizes)[of_history], sizes[of_history])
        return np.repeat(np.arange(len(of_history)), sizes[of_history]), distinct.take(rows)

    def _adjusted(self, distribution: int, top: int, skipped: set[int], adjusted: Adjusted) -> list[Entry]:
        """The likeliest of an adjustment's candidates and of the chain's other states."""
        candidates, factor, ceiling = adjusted
        listed = sorted(((p, s) for s, p in candidates.items() if s not in skipped), key=_PROBABILITY, reverse=True)
        entries = [(p, state, self._count(distribution, state)) for p, state in listed[:top]]
        if len(entries) < top or entries[-1][0] < ceiling:
            others = self._lookup_without(distribution, None, top, skipped.union(candidates))
            entries += [(factor * p, state, count) for p, state, count in others]
            entries.sort(key=_PROBABILITY, reverse=True)
        return entries[:top]

    def _count(self, distribution: int, state: int) -> int:
        row = self._row(distribution, state)
        return int(self._n[row]) if row < self._starts[distribution + 1] and self._next[row] == state else 0

    def _row(self, distribution: int, state: int) -> int:
        """The distribution's transition to this state, or where it would be."""
        return bisect_left(self._next, state, self._starts[distribution], self._starts[distribution + 1])

    def probabilities(self, known: list[str | None]) -> Floats:
        """What `predict` gives to every state, by number."""
        return self._every(*self._match(known)[1:])

    def probabilities_of_paths(self, paths: Ints) -> Floats:
        """What `predict` gives to the last state of each row after its others. All are paths of its log."""
        contexts, table, length = self._arrays.contexts, self._table, paths.shape[1] - 1
        following, matched = paths[:, -1], contexts.match(list(paths.T[-2::-1]), len(paths))
        short = (contexts.lengths[matched] == length) & (np.diff(self._children)[matched] > 0)
        distribution = np.where(short, contexts.overall[matched], contexts.distribution[matched])
        probabilities = table.probabilities(distribution, following)
        # As in `_listed`, short histories take theirs from raw counts, if the model has kept them all.
        used = np.unique(distribution[short])
        sizes = table.starts[used + 1] - table.starts[used]
        rows, owner = spans(table.starts[used], sizes), owners(sizes)
        if len(rows):
            own, backoff = self._arrays.estimator.of_counts(length, owner, table.n[rows])
            whole = totals(owner, table.n[rows], len(used)) >= table.support[used]
            row, found = find(table.keys[rows], pair_keys(distribution, following, self._width))
            raw = short & found & whole[owner[row]]
            probabilities[raw] = (own + backoff[owner] * table.inherited(rows))[row[raw]]
        return probabilities

    def _match(self, history: list[str | None]) -> tuple[int, int, int | None]:
        """The matching context's length and distribution, and its length again if the history is too short for more."""
        children, older, numbers = self._children, self._older, self._numbers
        context, length = ROOT, 0
        for label in reversed(history):
            state, stop = numbers.get(label, NONE), children[context + 1]
            longer = bisect_left(older, state, children[context], stop)
            if longer == stop or older[longer] != state:
                break
            context, length = longer, length + 1
        if length == len(history) and children[context] < children[context + 1]:
            return length, int(self._arrays.contexts.overall[context]), length
        return length, self._serving[context], None

    def _lookup(self, distribution: int, short: int | None, top: int) -> list[Entry]:
        return (self._short_lists if top <= LONGEST_SHORT_LIST else self._long_lists)(distribution, short, top)

    def _lookup_without(self, distribution: int, short: int | None, top: int, skipped: Container[int]) -> list[Entry]:
        """The `top` states that are not skipped. Lists grow by doubling, so that few lengths fill the cache."""
        size = top
        while True:
            entries = self._lookup(distribution, short, size)
            kept = [entry for entry in entries if entry[1] not in skipped]
            if len(kept) >= top or len(entries) < size:
                return kept[:top]
            size *= 2

    def _likeliest(self, distribution: int, short: int | None, top: int) -> list[Entry]:
        """The `top` listed or inherited states. None is below its back-off share, so only the parent's top compete."""
        if distribution == NONE:
            return [(1 / self._width, state, 0) for state in range(RESET, min(top, self._width - 1))]
        rows, probabilities, backoff = self._listed(distribution, short)
        listed = zip(probabilities, self._next[rows], self._n[rows], strict=True)
        entries = sorted(listed, key=_PROBABILITY, reverse=True)[:top]
        if backoff and (len(entries) < top or entries[-1][0] < backoff):
            taken = {entry[1] for entry in entries}
            rivals = self._lookup(self._parent[distribution], None, top)
            entries += [(backoff * probability, state, 0) for probability, state, _ in rivals if state not in taken]
            entries.sort(key=_PROBABILITY, reverse=True)
        return entries[:top]

    def _every(self, distribution: int, short: int | None) -> Floats:
        if distribution == NONE:
            return np.full(self._width - 1, 1 / self._width)
        rows, listed, backoff = self._listed(distribution, short)
        probabilities = backoff * self._every(self._parent[distribution], None)
        probabilities[self._table.next[rows]] = listed
        return probabilities

    def _listed(self, distribution: int, short: int | None) -> tuple[slice, Sequence[float], float]:
        """A distribution's transitions, their probabilities and its back-off weight.

        For a `short` history these come from raw counts, as those that longer contexts back off to suit only new ones.
        """
        table, rows = self._table, slice(self._starts[distribution], self._starts[distribution + 1])
        if short is None or (n := table.n[rows]).sum() < table.support[distribution]:
            return rows, self._probability[rows], self._backoff[distribution]
        own, [backoff] = self._arrays.estimator.of_counts(short, np.zeros(len(n), np.intp), n)
        return rows, (own + backoff * table.inherited(rows)).tolist(), float(backoff)

    def _next_states(self, entries: list[Entry], distribution: int) -> list[NextState]:
        """The entries as predictions, with Wilson's interval for the independent steps that the support is worth."""
        pull = independent = Z_95 * Z_95 / self._support[distribution]
        next_states, effects = [], self._effects
        for p, state, count in entries:
            if effects:
                pull = independent * (effects[1][self._row(distribution, state)] if count else effects[0][distribution])
            middle, spread = p + pull / 2, math.sqrt(pull * (abs(p * (1 - p)) + pull / 4))
            low, high = (middle - spread) / (1 + pull), (middle + spread) / (1 + pull)
            next_states.append(
                NextState(self._labels[state], p, low if low > 0 else 0.0, high if high > p else p, count)
            )
        return next_states


def _views(*arrays: Ints | Floats) -> list[Any]:
    return [np.ascontiguousarray(array).data for array in arrays]
