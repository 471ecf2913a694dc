"""The likeliest next states after one history, in microseconds: plain Python over the model's arrays."""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, spans
from trailchain.engine.base.errors import check_whole
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import listing, path_text, plural
from trailchain.engine.counts.rows import RESET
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
MANY = {"rank": int, "state": object, "probability": float, "low": float, "high": float, "count": int, "support": int}
_PROBABILITY = itemgetter(0)


@dataclass(frozen=True, slots=True)
class NextState:
    """One prediction. `count` is how often it followed the context, and `low` and `high` are a 95% interval."""

    state: str | None
    probability: float
    low: float
    high: float
    count: int


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """The likeliest next states.

    `context` is the end of the history that was used, and `support` the training steps behind its distribution.
    """

    context: list[str | None]
    support: int
    predictions: list[NextState]
    unknown_states: list[str]

    def parts(self) -> list[str | Table]:
        text = f"After {path_text(self.context)}" if self.context else "With no history"
        text += f" ({plural(self.support, 'step')} in the training log):"
        unknown = f"The model has never seen {listing(self.unknown_states)}, so it uses only what came after. "
        return [unknown * bool(self.unknown_states) + text, Table.of("", self.predictions, FORMATS, "predictions")]


class Predictor:
    def __init__(self, arrays: ModelTables) -> None:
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
        self._short_lists = lru_cache(CACHED_LISTS)(self._likeliest)
        self._long_lists = lru_cache(CACHED_LONG_LISTS)(self._likeliest)

    def predict(self, known: list[str | None], top: int, skip_end: bool = False, skip_seen: bool = False) -> Prediction:
        """What follows a history of the model's own states, which begins with None if it reaches the trail's start."""
        if type(top) is not int or top < 1:  # the full check takes a microsecond
            check_whole("top", top, 1)
        length, distribution, short = self._match(known)
        if skip_end or skip_seen:
            seen = [self._numbers.get(state, NONE) for state in known if state] if skip_seen else []
            entries = self._lookup_without(distribution, short, top, {*seen, RESET if skip_end else NONE})
        else:
            entries = self._lookup(distribution, short, top)
        support = self._support[distribution]
        unknown = [*dict.fromkeys(state for state in known if state and state not in self._numbers)]
        return Prediction(known[len(known) - length :], support, self._next_states(entries, support), unknown)

    def predict_many(
        self, histories: Iterable[list[str | None]], top: int, skip_end: bool, skip_seen: bool
    ) -> tuple[Ints, "pd.DataFrame"]:
        """A frame with `top` rows or fewer for each history, and the number of each row's history."""
        import pandas as pd

        check_whole("top", top, 1)
        # Histories with one ending get one answer. A state more tells if the history is longer than its context.
        endings: dict[tuple[str | None, ...], int] = {}
        ending = slice(None if skip_seen else -self._arrays.contexts.order - 1, None)
        of_history = np.array([endings.setdefault(tuple(h[ending]), len(endings)) for h in histories], np.int64)
        answers = [self.predict(list(known), top, skip_end, skip_seen) for known in endings]
        records = [
            (rank, item.state, item.probability, item.low, item.high, item.count, answer.support)
            for answer in answers
            for rank, item in enumerate(answer.predictions, 1)
        ]
        distinct = pd.DataFrame(records, columns=list(MANY), dtype=object).astype(MANY)
        sizes = np.array([len(answer.predictions) for answer in answers], np.int64)
        rows = spans((np.cumsum(sizes) - sizes)[of_history], sizes[of_history])
        return np.repeat(np.arange(len(of_history)), sizes[of_history]), distinct.take(rows)

    def probabilities(self, known: list[str | None]) -> Floats:
        """What `predict` gives to every state, by number."""
        return self._every(*self._match(known)[1:])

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

    def _next_states(self, entries: list[Entry], support: int) -> list[NextState]:
        """The entries as predictions, with Wilson's interval for a share of `support` steps."""
        pull = Z_95 * Z_95 / support
        next_states = []
        for p, state, count in entries:
            middle, spread = p + pull / 2, math.sqrt(pull * (abs(p * (1 - p)) + pull / 4))
            low, high = (middle - spread) / (1 + pull), (middle + spread) / (1 + pull)
            next_states.append(NextState(self._labels[state], p, low, high if high > p else p, count))
        return next_states


def _views(*arrays: Ints | Floats) -> list[Any]:
    return [np.ascontiguousarray(array).data for array in arrays]
