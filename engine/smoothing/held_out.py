"""Count rows, each with what the other folds know about its contexts: all that scoring and tuning need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sort_order
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import FOLDS, RESET, CountRows
from trailchain.engine.counts.tree import ContextTree, grow_tree
from trailchain.engine.smoothing import sample
from trailchain.engine.smoothing.folds import Cells, Places, Visit, visits
from trailchain.engine.smoothing.formula import continuation_sums


class Known(IntEnum):
    """The counts kept for a row at each order. Those with C are of its transition, those with N of its context."""

    C = 0
    N = 1
    T = 2
    C_CONTEXTS = 3
    C_ROOTS = 4
    N_CONTEXTS = 5
    N_ROOTS = 6


@dataclass(frozen=True)
class HeldOut:
    """Rows in descending order of `reach`, so that the rows which an order concerns come first.

    `reach` is twice the highest order at which the other folds know the row's context, plus 1 unless that context
    begins with the trail's start.
    """

    known: list[Floats]  # for each order, [Known, row] over the rows that reach it
    reach: Ints
    current: Ints
    next: Ints
    fold: Ints
    weight: Floats  # the steps that the row stands for
    lot: Floats  # in [0, 1), for drawing a smaller sample
    origin: Ints  # the row's position among the blocks' chosen rows
    successors: Floats  # [state, fold]: the steps to each state in the other folds
    threshold: float

    @property
    def states(self) -> int:
        return len(self.successors) - 1

    def reaching(self, reach: int) -> int:
        return int(np.count_nonzero(self.reach >= reach))

    def sample(self, wanted: int) -> "HeldOut":
        limit = sample.threshold(*np.unique(self.weight, return_counts=True), wanted)
        if limit <= self.threshold:
            return self
        rows = np.flatnonzero(self.lot * limit < self.weight)
        known = [level[:, rows[rows < level.shape[1]]] for level in self.known]
        weight = np.maximum(self.weight[rows], limit)
        columns = {name: getattr(self, name)[rows] for name in ("reach", "current", "next", "fold", "origin")}
        lot = self.lot[rows] * weight / self.weight[rows]
        return replace(self, known=known, weight=weight, lot=lot, threshold=limit, **columns)


@dataclass(frozen=True)
class HeldOutBlock:
    """The chosen rows of one block. Order 0 has to wait for the other blocks."""

    known: Floats  # [order, Known, row]
    reach: Ints
    current: Ints
    next: Ints
    fold: Ints
    weight: Floats
    lot: Floats
    order_zero: "_OrderZero"


@dataclass(frozen=True)
class _OrderZero:
    """A block's part of the steps, longer contexts and roots behind each state, and what each fold has of them."""

    state: Ints
    totals: Sequence[Floats]
    cell: Ints  # state · FOLDS + fold
    in_fold: Sequence[Floats]


def hold_out(counts: Counts, wanted: int) -> HeldOut:
    """About `wanted` rows of the table, or all if it has fewer."""
    threshold = sample.table_threshold(counts, wanted)
    blocks = counts.map_blocks(lambda rows: hold_out_block(rows, grow_tree(rows), threshold)[0])
    return gather(blocks, counts.states, threshold)


def hold_out_block(rows: CountRows, tree: ContextTree, threshold: float) -> tuple[HeldOutBlock, list[Visit]]:
    lots = sample.lots(rows)
    chosen = np.flatnonzero(lots * threshold < rows.n)
    chosen = chosen[sort_order([tree.transition_of_row[chosen], rows.fold[chosen]])]
    lots = lots[chosen]
    known = np.zeros((len(tree.levels), len(Known), len(chosen)), np.float32)
    reach = np.ones(len(chosen), np.int8)
    path = list(visits(rows, tree, chosen))
    for visit in path:
        known[visit.order][: Known.C_CONTEXTS, visit.rows] = visit.c, visit.n, visit.t
        reach[visit.rows[visit.t > 0]] = 2 * visit.order + visit.inner[visit.t > 0]
    for visit, longer in pairwise(path):
        known[visit.order][Known.C_CONTEXTS :, longer.rows] = _continuations(tree, visit, longer.cells)
    n = rows.n[chosen].astype(np.float64)
    weight = np.maximum(n, threshold)
    current = rows.history[0][chosen] if rows.history else np.full(len(chosen), RESET)
    columns = reach, current, rows.next[chosen], rows.fold[chosen], weight, lots * weight / n
    return HeldOutBlock(known, *columns, _order_zero(rows, tree, path)), path


def _continuations(tree: ContextTree, visit: Visit, longer: Cells) -> list[Floats]:
    level, totals = tree.levels[visit.order], continuation_sums(tree, visit.order)
    transition, context, fold = visit.transition[visit.inner], visit.context[visit.inner], visit.fold[visit.inner]
    shorter, parts = longer.shorter, (longer.fold, longer.alone, longer.lost_root)
    of_transition = Places(transition, fold, len(level.n)).sums(shorter, *parts)
    of_context = Places(context, fold, level.contexts).sums(level.context.take(shorter), *parts)
    return [
        *(total[transition] - lost for total, lost in zip(totals, of_transition, strict=True)),
        *(np.bincount(level.context, total)[context] - lost for total, lost in zip(totals, of_context, strict=True)),
    ]


def _order_zero(rows: CountRows, tree: ContextTree, path: Sequence[Visit]) -> _OrderZero:
    state, steps = tree.levels[0].next, tree.levels[0].n.astype(np.float64)
    if not path:  # with no order 1, nothing backs off
        cell = rows.next.astype(np.int64) * FOLDS + rows.fold
        return _OrderZero(state, [steps] * 3, cell, [rows.n.astype(np.float64)] * 3)
    cells = path[0].cells
    cell = state[cells.shorter] * FOLDS + cells.fold
    return _OrderZero(state, [steps, *continuation_sums(tree, 0)], cell, [cells.n, cells.alone * 1.0, cells.lost_root])


def gather(blocks: Iterable[HeldOutBlock], states: int, threshold: float) -> HeldOut:
    """Joins the blocks, which come in order of state, and fills in order 0."""
    totals, order_zero = np.zeros((3, states + 1)), np.zeros((3, states + 1, FOLDS))
    parts = []
    for block in blocks:
        totals[:, block.order_zero.state] += block.order_zero.totals
        for table, in_fold in zip(order_zero, block.order_zero.in_fold, strict=True):
            np.subtract.at(table.ravel(), block.order_zero.cell, in_fold)
        parts.append((block.known, block.reach, block.current, block.next, block.fold, block.weight, block.lot))
    order_zero += totals[:, :, None]
    known, *columns = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    origin = np.argsort(-columns[0], kind="stable")
    reach, current, following, fold, weight, lot = (column[origin] for column in columns)
    levels = [level.take(origin[reach >= 2 * order], axis=1) for order, level in enumerate(known)]
    levels[0][[Known.C, Known.C_CONTEXTS, Known.C_ROOTS]] = order_zero[:, following, fold]
    levels[0][[Known.N, Known.N_CONTEXTS, Known.N_ROOTS]] = order_zero.sum(axis=1)[:, fold]
    levels[0][Known.T] = np.count_nonzero(order_zero[0], axis=0)[fold]
    return HeldOut(levels, reach, current, following, fold, weight, lot, origin, order_zero[0], threshold)
