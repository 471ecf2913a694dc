"""A model's verdict on every step of a log: its probability and the rank of the state that came."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from trailchain.engine.arrays import Floats, Ints, group
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.lookups import in_chunks
from trailchain.engine.models.tables import ModelTables

T = TypeVar("T")


@dataclass(frozen=True)
class Judged:
    """`of_step` gives each step's place in the other arrays, where equal steps appear once."""

    of_step: Ints
    next: Ints
    bits: Floats
    rank: Ints


def judge_steps(arrays: ModelTables, history: Sequence[Ints], following: Ints) -> Judged:
    """Sorted, the steps visit the model's arrays in order, which keeps the searches in the cache."""
    history = history[: arrays.contexts.order]
    steps = group(*history, following)
    following = following[steps.first_row]
    context = arrays.contexts.match([column[steps.first_row] for column in history], len(steps))
    probability, rank = arrays.ranking.judge(arrays.contexts.distribution[context], following)
    with np.errstate(divide="ignore"):
        return Judged(steps.of_row, following, 0.0 - np.log2(probability), rank)


def judge_trails(arrays: ModelTables, states: Ints, work: Callable[[Ints, Judged], T], threads: int) -> list[T]:
    """`states` holds trails end to end, each closed by the reset state. `work` gets places in it, a chunk at a time.

    A chunk holds steps out of a few states, so it needs little of the model, and its steps repeat. No context goes
    on past a reset, so a history may run into the trail before.
    """
    order = max(arrays.contexts.order, 1)
    padded = np.concatenate([np.full(order, RESET, states.dtype), states])
    visits = np.cumsum(arrays.visits)
    band = np.append(visits * (255 / visits[-1]), 255).astype(np.uint8)
    by_state = np.argsort(band.take(padded[order - 1 : -1]), kind="stable")

    def judge_chunk(chunk: slice) -> T:
        places = by_state[chunk]
        history = [padded[order - back :].take(places) for back in range(1, order + 1)]
        return work(places, judge_steps(arrays, history, padded[order:].take(places)))

    return in_chunks(judge_chunk, len(states), threads=threads)
