"""The log reduced once, at the top order. Every lower order is a roll-up of it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from trailchain.engine.backends.duck import Database
from trailchain.engine.counts.account import Account, Preparation
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.trails import FoldBy
from trailchain.engine.counts.tree import ContextTree, grow_tree
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import ReadOptions

T = TypeVar("T")

# Small blocks stay in the processor's cache, but each costs a scan of the table.
SMALLEST_BLOCK = 100_000
BLOCKS = 24


@dataclass(frozen=True, repr=False)
class Counts:
    """`table` holds (h1 … hK, next, fold, n): h1 is the current state, hK the oldest, and 0 the reset state.

    States index `labels`, which are in sorted order after labels[0], None. `fold_by` is None when the folds were
    not worked out, and all are 0.
    """

    db: Database
    table: str
    max_order: int
    labels: Sequence[str | None]
    account: Account
    options: ReadOptions
    preparation: Preparation
    fold_by: FoldBy | None
    files: tuple[Path, ...] = ()

    @property
    def states(self) -> int:
        return len(self.labels) - 1

    @property
    def steps(self) -> int:
        return self.account.events + self.account.trails

    def at_order(self, order: int) -> "Counts":
        if order == self.max_order:
            return self
        if not 0 <= order <= self.max_order:
            raise TrailchainError(
                f"These counts hold orders 0 to {self.max_order}, not {order}. Count the log with --max-order {order}."
            )
        table = self.db.table("counts/rolled_up", counts=self.table, order=order)
        return replace(self, table=table, max_order=order)

    def rows(self, current_states: tuple[int, int] | None = None) -> CountRows:
        """The table as arrays: all of it, or the rows whose current state lies in a closed range."""
        columns = self.db.arrays("counts/rows", counts=self.table, order=self.max_order, current_states=current_states)
        *history, following, fold, n = columns.values()
        return CountRows(tuple(history), following, fold, n)

    def tree(self) -> ContextTree:
        return grow_tree(self.rows())

    def map_blocks(self, work: Callable[[CountRows], T]) -> Iterator[T]:
        """Runs `work` on the table a block at a time, on several threads, so that memory stays bounded.

        A block holds all the rows of some current states, and so everything about their contexts at every order
        from 1 up. Only order 0 needs all blocks. Results come in order of state.
        """
        pool = ThreadPoolExecutor(self.db.threads)
        try:
            yield from pool.map(lambda states: work(self.rows(states)), self._block_ranges())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _block_ranges(self) -> Sequence[tuple[int, int] | None]:
        if not self.max_order:
            return [None]
        state, size = self.db.arrays("counts/rows_by_state", counts=self.table).values()
        block = (np.cumsum(size) - size // 2) // max(SMALLEST_BLOCK, size.sum() // BLOCKS)
        return [(int(part[0]), int(part[-1])) for part in np.split(state, np.flatnonzero(np.diff(block)) + 1)]

    def __repr__(self) -> str:
        return f"<Counts to order {self.max_order}: {self.account.sentences()}>"
