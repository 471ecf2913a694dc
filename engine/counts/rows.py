"""Count rows as plain arrays, and their packing into 63-bit words, which are quicker to group and fetch.

Columns never share bits, so any number of states is exact at any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Ints
from trailchain.engine.trails.tally import FOLDS

RESET = 0
HIGHEST_ORDER = 32
WORD_BITS = 63


@dataclass(frozen=True)
class CountRows:
    """Distinct (history, next, fold) rows in no particular order, each seen `n` times.

    `history[0]` is the current state and `history[i]` the state i steps before it; before a trail's start it
    is RESET. Columns come in the narrowest integer type that holds them, so widen before doing arithmetic.
    """

    history: tuple[Ints, ...]
    next: Ints
    fold: Ints
    n: Ints

    def __len__(self) -> int:
        return len(self.n)

    def take(self, rows: Ints | slice) -> "CountRows":
        return CountRows(tuple(column[rows] for column in self.history), self.next[rows], self.fold[rows], self.n[rows])


@dataclass(frozen=True)
class Field:
    name: str
    word: int
    shift: int
    bits: int

    def read(self, words: Sequence[Ints]) -> Ints:
        mask = 2**self.bits - 1
        word = words[self.word]
        values: Ints = np.empty(len(word), np.min_scalar_type(mask))
        np.right_shift(word, self.shift, out=values, casting="unsafe")
        values &= mask
        return values


def state_columns(order: int) -> list[str]:
    return [*(f"h{back}" for back in range(1, order + 1)), "next"]


def layout(order: int, states: int) -> list[Field]:
    """The fields h1 … hK, next and fold."""
    widths = dict.fromkeys(state_columns(order), states.bit_length())
    widths["fold"] = (FOLDS - 1).bit_length()
    fields, word, used = [], 0, 0
    for name, bits in widths.items():
        if used + bits > WORD_BITS:
            word, used = word + 1, 0
        fields.append(Field(name, word, used, bits))
        used += bits
    return fields


def unpack(fields: Sequence[Field], columns: Sequence[Ints]) -> CountRows:
    """The count rows in `columns`, which are the words and then n."""
    *history, following, fold = (field.read(columns) for field in fields)
    return CountRows(tuple(history), following, fold, columns[-1])
