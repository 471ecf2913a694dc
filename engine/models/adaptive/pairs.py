"""Rough counts of (row, state) pairs, read with one gather however many states there are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, find, group, sums_by
from trailchain.engine.smoothing.sample import scrambled

LEVELS = 16  # for each nat of a count's logarithm
COUNT_BITS, NOTE_BITS, TAG_BITS = 8, 3, 5
TAG_SHIFT = COUNT_BITS + NOTE_BITS
CELLS_PER_PAIR = 8
MOST_CELLS = 2**24
TOGETHER = 1000  # steps, whose places fit in the cache
SHARED, GOLDEN = -1, np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class PairCounts:
    """A cell holds ln(1 + count), a small note, and a tag of its row.

    Where a cell for every pair would mostly be empty, rows overlap at scattered places. Of two pairs that meet in a
    cell the commoner stays, and the tag makes the other read as 0, but for one time in 32.
    """

    cells: Ints
    rows: int
    width: int

    @classmethod
    def of(cls, row: Ints, state: Ints, n: Floats, rows: int, width: int, note: Ints | None = None) -> "PairCounts":
        """The table of distinct pairs."""
        size = min(rows * width, max(min(CELLS_PER_PAIR * len(n), MOST_CELLS), 2 * width, 2**20))
        table = cls(np.zeros(size, np.uint16), rows, width)
        level = np.minimum(np.rint(LEVELS * np.log(n + 1, dtype=np.float32)), 2**COUNT_BITS - 1).astype(np.uint8)
        offset, tag = table._places
        cell = tag.take(row) | level
        if note is not None:
            cell |= np.minimum(note, 2**NOTE_BITS - 1).astype(np.uint16) << COUNT_BITS
        commonest_last = np.argsort(level, kind="stable")
        table.cells[(offset.take(row) + state).take(commonest_last)] = cell.take(commonest_last)
        return table

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """Each row's first cell, and its tag."""
        if len(self.cells) == self.rows * self.width:
            return np.arange(self.rows) * self.width, np.zeros(self.rows, np.uint16)
        mixed = scrambled([np.arange(self.rows)]) >> np.uint64(16)
        offset = (mixed >> np.uint64(TAG_BITS)) % np.uint64(len(self.cells) - self.width)
        return offset.astype(np.intp), mixed.astype(np.uint16) << TAG_SHIFT

    def look_up(self, rows: Ints, states: Ints) -> tuple[Floats, Ints]:
        """ln(1 + count) and the note, as [row, slot, step], of [row, step] rows and [slot, step] states."""
        offset, tag = self._places
        first, by_step = (
            offset.take(rows)[:, :, None],
            np.ascontiguousarray(states.T),
        )  # a row's cells are read together
        cell = np.empty((len(rows), *states.shape), np.uint16)
        for some in (slice(start, start + TOGETHER) for start in range(0, len(by_step), TOGETHER)):
            cell[..., some] = self.cells.take(first[:, some] + by_step[some], mode="clip").transpose(0, 2, 1)
        cell ^= tag.take(rows)[:, None]
        cell *= cell < 1 << TAG_SHIFT
        return cell.astype(np.uint8) * np.float32(1 / LEVELS), cell >> COUNT_BITS


class Index:
    """`find` among fixed sorted keys, with a hash table in front that answers most questions."""

    def __init__(self, keys: Ints) -> None:
        self.keys, bits = keys, min(len(keys).bit_length() + 3, 23)
        self.shift = np.uint64(64 - bits)
        self.place, cell = np.zeros(2**bits, np.int32), self._cells(keys)
        self.place[cell] = np.arange(len(keys))
        self.place[cell[self.place[cell] != np.arange(len(keys))]] = SHARED

    def _cells(self, keys: Ints) -> Ints:
        return ((keys.view(np.uint64) * GOLDEN) >> self.shift).view(np.int64)

    def find(self, wanted: Ints) -> tuple[Ints, Bools]:
        place = self.place.take(self._cells(wanted)).astype(np.intp)
        shared = np.flatnonzero(place == SHARED)
        place[shared] = find(self.keys, wanted[shared])[0]
        return place, self.keys.take(place) == wanted


def added_up(keys: Ints, weight: Ints, size: int) -> tuple[Ints, Floats]:
    """The distinct keys, all below `size`, and the weight of each."""
    if size < 4 * len(keys):
        sums = sums_by(keys, weight)
        return (found := np.flatnonzero(sums)), sums[found]
    if (weight == 1).all():
        found, n = np.unique(keys, return_counts=True)
        return found, n.astype(np.float64)
    same = group(keys)
    return keys[same.first_row], sums_by(same.of_row, weight)
