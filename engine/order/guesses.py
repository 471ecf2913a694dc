"""Top-1 accuracy on held-out rows.

The likeliest state under smoothing can be any successor of any suffix, and those are gone by the time the smoothing
is tuned. So each context puts forward its commonest successor in the other folds, and smoothing chooses among these.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import (
    Floats,
    Ints,
    find_all,
    first_largest,
    group,
    numbered,
    owners,
    run_starts,
    spans,
)
from trailchain.engine.counts.rows import RESET
from trailchain.engine.smoothing.formula import Smoothing
from trailchain.engine.smoothing.held_out import HeldOut, HeldOutLevel, Known
from trailchain.engine.trails.tally import FOLDS


class Modes(NamedTuple):
    """[order, row]: the commonest successor of a chosen row's context, its count, and its count one order down."""

    state: Ints
    n: Floats
    shorter_n: Floats

    @classmethod
    def of(cls, path: Sequence[HeldOutLevel], orders: int, rows: int) -> "Modes":
        found = cls(np.zeros((orders, rows), np.int32), *np.zeros((2, orders, rows), np.float32))
        for shorter, held in zip([None, *path], path, strict=False):
            known = np.flatnonzero(held.t > 0)
            if len(known):
                columns = _commonest(held, shorter, held.context[known], held.fold[known])
                for table, column in zip(found, columns, strict=True):
                    table[held.order, held.rows[known]] = column
        return found


def _commonest(
    held: HeldOutLevel, shorter: HeldOutLevel | None, context: Ints, fold: Ints
) -> tuple[Ints, Floats, Floats]:
    """Each context's mode outside its fold. Ties go to the state that is commoner one order down, then the first."""
    cells, level = held.cells, held.cells.level
    pairs = group(context * FOLDS + fold)
    context, fold = context[pairs.first_row], fold[pairs.first_row]

    # Only a transition as common as the overall leader is without its largest fold can lead in some fold.
    new_context = run_starts(context)
    owner, options = find_all(level.context, context[new_context])
    leader = options[first_largest(owner, level.n[options])]
    of_pair = numbered(new_context)
    bar = np.minimum.reduceat(cells.elsewhere(leader[of_pair], fold), np.flatnonzero(new_context))
    close = level.n[options] >= bar[owner]
    options, sizes = options[close], np.bincount(owner[close])

    pair, option = owners(sizes[of_pair]), options[spans((np.cumsum(sizes) - sizes)[of_pair], sizes[of_pair])]
    count = cells.elsewhere(option, fold[pair])
    tied = np.flatnonzero(count == count[first_largest(pair, count)][pair])
    pair, option, count = pair[tied], option[tied], count[tied]
    below = shorter.cells.elsewhere(level.shorter[option], fold[pair]) if shorter else np.zeros(len(pair))
    best = first_largest(pair, below)[pairs.of_row]
    return level.next[option[best]], count[best], below[best]


def accuracies(held: HeldOut, blocks: Sequence[Modes], smoothing: Smoothing) -> Iterator[float]:
    """For each order from 0, the share of steps whose next state is guessed right."""
    guess = held.successors.argmax(axis=0)[held.rows.fold]
    yield float(np.average(_order_zero_guess(held) == held.rows.next, weights=held.rows.weight))
    share = held.successors.max(axis=0)[held.rows.fold]
    chance = _split(held, 0, smoothing, share)[0]  # of the guess so far
    for order in range(1, len(held.known)):
        rows = held.origin[: held.known[order].shape[1]]
        state, count, below = (
            np.concatenate([table[order] for table in tables])[rows] for tables in zip(*blocks, strict=True)
        )
        if order == 1:
            below = held.successors[state, held.rows.fold[: len(rows)]]
        own, weight = _split(held, order, smoothing, count)
        kept = weight * chance[: len(rows)] + own * (state == guess[: len(rows)])
        rival = own + weight * _split(held, order - 1, smoothing, below)[0]
        np.copyto(guess[: len(rows)], state, where=rival > kept)
        chance = np.maximum(rival, kept)
        yield float(np.average(guess == held.rows.next, weights=held.rows.weight))


def _order_zero_guess(held: HeldOut) -> Ints:
    """The commonest state or, after an event, the end if that is likelier. Counts of order 0 have no starts."""
    ends, visits = held.successors[RESET], held.successors[1:]
    events, started = visits.sum(axis=0), held.rows.current != RESET
    ends_first = (ends * events >= (events - ends) * visits.max(axis=0))[held.rows.fold]
    if not started.any():
        return np.asarray(held.successors.argmax(axis=0)[held.rows.fold])
    return np.where(ends_first & started, RESET, 1 + visits.argmax(axis=0)[held.rows.fold])


def _split(held: HeldOut, order: int, smoothing: Smoothing, count: Floats) -> tuple[Floats, Floats]:
    """What the raw counts of the first rows earn at an order, and the weight left for the order below."""
    n, t = held.known[order][[Known.N, Known.T], : len(count)]
    inner, level = held.inner[order], smoothing[order]
    parts = (level.top, slice(0, inner)), (level.start, slice(inner, len(count)))
    own, weight, _ = np.hstack([discount.split(count[rows], n[rows], t[rows]) for discount, rows in parts])
    return own, weight
