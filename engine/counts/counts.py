"""The log reduced once, at the top order. Every lower order is a roll-up of it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import render
from trailchain.engine.base.arrays import Ints, batch_numbers
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike
from trailchain.engine.counts.provenance import Provenance
from trailchain.engine.counts.rows import CountRows, Field, layout, unpack
from trailchain.engine.counts.tree import ContextTree, grow_tree
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.store.counts_file import save_counts
from trailchain.engine.trails.account import Account, Preparation
from trailchain.engine.trails.trails import FoldBy

T = TypeVar("T")

# Rows are fetched a slab at a time, which bounds memory, and worked on in blocks, which stay in the cache.
SLAB_BYTES = 130_000_000
BLOCK_ROWS = 150_000
SIZING_STRIDE = 7  # blocks need only be about equal, so a sample of the rows sizes them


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
    provenance: Provenance | None = None  # worked out on demand until the counts are saved, merged or relabelled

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

    def save(self, file: PathLike) -> None:
        """Writes a DuckDB file that holds no user's id. `load` reads it, and it can stand for the log."""
        save_counts(self, file)

    def rows(self) -> CountRows:
        return unpack(self._fields, self._slab(None))

    def tree(self) -> ContextTree:
        return grow_tree(self.rows())

    def map_blocks(self, work: Callable[[CountRows], T]) -> Iterator[T]:
        """Runs `work` on the table a block at a time, on several threads, so that memory stays bounded.

        A block holds all the rows of some current states, and so everything about their contexts at every order
        from 1 up. Only order 0 needs all blocks. Results come in order of state.
        """
        fields, slabs = self._fields, self._slab_ranges()
        with ExitStack() as stack:
            pool = ThreadPoolExecutor(self.db.threads)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            if len(slabs) > 1:
                stack.enter_context(self.db.making_room())
            for current_states in slabs:
                columns = self._slab(current_states)
                blocks = _blocks(fields[0].read(columns)) if self.max_order else [np.arange(len(columns[0]))]
                yield from pool.map(partial(_work_on, work, fields, columns), blocks)
                del columns, blocks

    @property
    def _fields(self) -> list[Field]:
        return layout(self.max_order, self.states)

    def _slab(self, current_states: tuple[int, int] | None) -> list[Ints]:
        packed, fields = packed_name(self.table), self._fields
        view = render("counts/packed", counts=self.table, fields=fields)
        self.db.execute(f"create view if not exists {packed} as {view}")
        values = {"packed": packed, "state_bits": fields[0].bits, "current_states": current_states}
        return list(self.db.arrays("counts/rows", **values).values())

    def _slab_ranges(self) -> Sequence[tuple[int, int] | None]:
        [(rows,)] = self.db.execute(f"select count(*) from {self.table}")
        slab_rows = min(SLAB_BYTES, self.db.memory // 8) // (8 * (self._fields[-1].word + 2))
        if rows <= slab_rows or not self.max_order:
            return [None]
        state, size = self.db.arrays("counts/rows_by_state", counts=self.table).values()
        cuts = np.flatnonzero(np.diff(batch_numbers(size, slab_rows))) + 1
        return [(int(part[0]), int(part[-1])) for part in np.split(state, cuts)]

    def __repr__(self) -> str:
        return f"<Counts to order {self.max_order}: {self.account.sentences()}>"


def packed_name(table: str) -> str:
    """A count table's packed form. Counting leaves one behind; for other tables it is a view made on first use."""
    return f"{table}_packed"


def _blocks(current_state: Ints) -> list[Ints]:
    """The rows of each block."""
    sizes = SIZING_STRIDE * np.bincount(current_state[::SIZING_STRIDE], minlength=int(current_state.max()) + 1)
    block_of_state = batch_numbers(sizes, BLOCK_ROWS)
    block_of_state = block_of_state.astype(np.min_scalar_type(block_of_state[-1]))
    block = block_of_state[current_state]
    rows = np.argsort(block, kind="stable")
    starts = np.searchsorted(block, np.unique(block_of_state), sorter=rows)
    return [part for part in np.split(rows, starts) if len(part)]


def _work_on(work: Callable[[CountRows], T], fields: Sequence[Field], columns: Sequence[Ints], rows: Ints) -> T:
    return work(unpack(fields, [column.take(rows) for column in columns]))
