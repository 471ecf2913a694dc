"""Part or all of a count table as plain arrays."""

from dataclasses import dataclass

from trailchain.engine.arrays import Ints

RESET = 0
FOLDS = 10
HIGHEST_ORDER = 32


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
