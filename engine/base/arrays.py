"""Sorting, grouping and searching of non-negative integer arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Groups:
    """Rows grouped by equal keys. Groups are numbered in key order."""

    of_row: Ints
    first_row: Ints

    def __len__(self) -> int:
        return len(self.first_row)

    def total(self, counts: Ints) -> Ints:
        return totals(self.of_row, counts, len(self))


def totals(index: Ints, counts: Ints, size: int) -> Ints:
    """Exact sums of `counts` for each index below `size`."""
    result = np.zeros(size, np.int64)
    np.add.at(result, index, counts.astype(np.int64, copy=False))
    return result


def sort_order(columns: Sequence[Ints]) -> Ints:
    """The stable lexicographic order of rows, first column most significant.

    Sorting plain integers is several times faster than argsort, so each pass packs as many key bits as fit
    above the row's position, least significant bits first.
    """
    rows = len(columns[0])
    position_bits = rows.bit_length()
    order: Ints | None = None
    for word in _words(columns, 63 - position_bits):
        packed = word if order is None else word[order]
        packed <<= position_bits
        packed |= np.arange(rows)
        packed.sort()
        packed &= (1 << position_bits) - 1
        order = packed if order is None else order[packed]
    return np.arange(rows) if order is None else order


def _words(columns: Sequence[Ints], capacity: int) -> list[NDArray[np.int64]]:
    words: list[NDArray[np.int64]] = []
    used = capacity
    for column in reversed(columns):
        bits = int(column.max(initial=0)).bit_length()
        for low in range(0, bits, capacity):
            width = min(bits - low, capacity)
            part = column.astype(np.int64)
            if width < bits:
                part = (part >> low) & ((1 << width) - 1)
            if used + width > capacity:
                words.append(part)
                used = 0
            else:
                part <<= used
                words[-1] |= part
            used += width
    return words


def run_starts(*columns: Ints) -> Bools:
    """True where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def group(*columns: Ints) -> Groups:
    order = sort_order(columns)
    starts = run_starts(*(column[order] for column in columns))
    of_row = np.empty(len(order), np.int64)
    of_row[order] = np.cumsum(starts) - 1
    return Groups(of_row, order[starts])


def n_log_n(counts: Ints | Floats) -> float:
    """Σ n·ln n, with 0·ln 0 = 0."""
    repeated = counts.compress(counts > (1 if counts.dtype.kind in "iu" else 0)).astype(np.float64)
    return float((repeated * np.log(repeated)).sum())


def pair_keys(major: Ints, minor: Ints, width: int) -> Ints:
    keys = major.astype(np.int64)
    keys *= width
    keys += minor
    return keys


def search(keys: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """How many of the sorted `keys` are below each wanted one. Only the stretch that matters is searched."""
    if not len(wanted):
        return np.arange(0)
    first, stop = np.searchsorted(keys, [wanted.min(), wanted.max()])
    place = np.searchsorted(keys[first:stop], wanted)
    place += first
    return place


def find(keys: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Where each wanted key is among the sorted `keys`, and whether it is there at all."""
    place = np.minimum(search(keys, wanted), len(keys) - 1)
    return place, keys[place] == wanted if len(keys) else np.zeros(len(wanted), np.bool_)


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges of these starts and sizes, end to end."""
    offsets: Ints = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.arange(len(offsets)) + offsets
