"""The loss and rank of a log's steps, added up for a model and for its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, group, sums_by
from trailchain.engine.base.threads import in_chunks
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.model_arrays import ModelTables

Judged = tuple[Floats, Ints]  # the probability and the rank of a state at each step
LIST_LENGTH = 20  # of the mean reciprocal rank


class Sums(NamedTuple):
    """One predictor's totals over the scored steps."""

    steps: float
    bits: float  # of the possible steps
    impossible: float
    unknown: float
    first: float
    first_at_end: float
    five: float
    reciprocal: float
    rank: float


@dataclass(frozen=True)
class Judge:
    """Judges steps that are in a log's own state numbers, which keep apart the states that the model has never seen.

    Totals are arrays of [predictor, Sums], for the model, order 1, the commonest states and repeating the last one.
    """

    arrays: ModelTables
    numbers: Ints  # the model's, for each of the log's
    steps: str  # which are scored: all, next or moves

    def trails(self, states: Ints, weight: Ints | None, bits: Floats | None = None) -> Floats:
        """The totals of trails that lie end to end, each closed by the reset state. Fills in each step's `bits`.

        A chunk holds steps out of a few states, so it needs little of the model, and its steps repeat. No context
        goes on past a reset, so a history may run into the trail before.
        """
        order = max(self.arrays.contexts.order, 1)
        padded = np.concatenate([np.full(order, RESET, states.dtype), states])
        visits = np.cumsum(self.arrays.visits)
        band = np.append(visits * (255 / visits[-1]), 255).astype(np.uint8)[self.numbers]
        by_state = np.argsort(band.take(padded[order - 1 : -1]), kind="stable")

        def judge_chunk(chunk: slice) -> Floats:
            places = by_state[chunk]
            history = [padded[order - back :].take(places) for back in range(1, order + 1)]
            sums, probability, of_step = self._distinct(
                history, states.take(places), None if weight is None else weight.take(places)
            )
            if bits is not None:
                bits[places] = bits_of(probability)[of_step]
            return sums

        return sum(in_chunks(judge_chunk, len(states)), np.zeros((4, len(Sums._fields))))

    def rows(self, history: Sequence[Ints], following: Ints, n: Ints) -> Floats:
        """The totals of count rows."""
        return self._distinct(history[: max(self.arrays.contexts.order, 1)], following, n)[0]

    def _distinct(self, history: Sequence[Ints], following: Ints, weight: Ints | None) -> tuple[Floats, Floats, Ints]:
        """The totals, the distinct steps' probabilities, and each step's place among those.

        Sorted, the steps visit the model's arrays in order, which keeps the searches in the cache.
        """
        steps, contexts = group(*history, following), self.arrays.contexts
        history, following = [column[steps.first_row] for column in history], following[steps.first_row]
        serving = contexts.distribution[contexts.match([self.numbers.take(column) for column in history], len(steps))]
        judged = [self.arrays.ranking.judge(serving, states) for states in self.asked(history[0], following)]
        n = np.bincount(steps.of_row, weight).astype(np.float64)
        return self.totals(history[0], following, n, judged), judged[0][0], steps.of_row

    def asked(self, current: Ints, following: Ints) -> list[Ints]:
        """What a predictor must judge, in the model's numbers: the next states, then those left out of its lists."""
        left_out = {"all": [], "next": [np.zeros_like(current)], "moves": [np.zeros_like(current), current]}
        return [self.numbers.take(states) for states in (following, *left_out[self.steps])]

    def totals(self, current: Ints, following: Ints, n: Floats, judged: Sequence[Judged]) -> Floats:
        """The totals of steps that were each taken `n` times, from what the model made of those `asked`."""
        if self.steps != "all":
            n = n * ((current != RESET) & (following != RESET) & ((current != following) | (self.steps == "next")))
        own = self._sums(self.asked(current, following), n, judged)
        links, baselines = group(current, following), self.arrays.baselines
        current, following, n = current[links.first_row], following[links.first_row], sums_by(links.of_row, n)
        asked, numbered = self.asked(current, following), self.numbers[current]
        first = self._sums(asked, n, [baselines.order_1(numbered, states) for states in asked])
        commonest = self._sums(asked, n, [baselines.commonest(states) for states in asked])
        repeats = float(n[current == following].sum())
        return np.array([own, first, commonest, Sums(own.steps, 0, own.steps, 0, repeats, 0, repeats, repeats, 0)])

    def _sums(self, asked: Sequence[Ints], n: Floats, judged: Sequence[Judged]) -> Sums:
        """A state that `predict` would never list is never a hit."""
        unseen = len(self.arrays.labels)
        probability, rank = _among_the_rest(judged, [states != unseen for states in asked[1:]])
        possible, known = probability > 0, asked[0] != unseen
        top = np.flatnonzero(possible & known & (rank < LIST_LENGTH))
        at_rank = sums_by(rank[top], n[top], LIST_LENGTH)
        ends = top[(asked[0][top] == RESET) & (rank[top] == 0)]
        losses: list[Any] = [1, bits_of(np.where(possible, probability, 1)), ~possible, ~known]
        hits = at_rank[0], n[ends].sum(), at_rank[:5].sum(), (at_rank / np.arange(1, LIST_LENGTH + 1)).sum()
        return Sums._make([*((n * term).sum() for term in losses), *hits, (n * rank).sum()])


def bits_of(probability: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return 0.0 - np.log2(probability)


def _among_the_rest(judged: Sequence[Judged], known: Sequence[Bools]) -> Judged:
    """The probability and rank of the first states, given that the step goes to none of the others that are known."""
    (probability, rank), *others = judged
    if not others:
        return probability, rank
    lost = sum(other * counted for (other, _), counted in zip(others, known, strict=True))
    ahead = sum((other < rank) & counted for (_, other), counted in zip(others, known, strict=True))
    return probability / np.maximum(1 - lost, np.maximum(probability, 1e-300)), np.maximum(rank - ahead, 0)
