"""A count row's columns packed into a few 63-bit words. They are grouped and fetched much faster than columns.

Columns never share bits, so any number of states is exact at any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.arrays import Ints
from trailchain.engine.counts.rows import FOLDS, CountRows

WORD_BITS = 63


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


def layout(order: int, states: int) -> list[Field]:
    """The fields h1 … hK, next and fold."""
    widths = dict.fromkeys([*(f"h{back}" for back in range(1, order + 1)), "next"], states.bit_length())
    widths["fold"] = (FOLDS - 1).bit_length()
    fields, word, used = [], 0, 0
    for name, bits in widths.items():
        if used + bits > WORD_BITS:
            word, used = word + 1, 0
        fields.append(Field(name, word, used, bits))
        used += bits
    return fields


def unpack(fields: Sequence[Field], columns: Sequence[Ints]) -> CountRows:
    """`columns` are the words, and then n."""
    *history, following, fold = (field.read(columns) for field in fields)
    return CountRows(tuple(history), following, fold, columns[-1])
