"""What `count` and `merge` say of the file that they wrote."""

from dataclasses import dataclass

from trailchain.engine.base.files import PathLike
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import plural
from trailchain.engine.counts.counts import Counts
from trailchain.engine.trails.account import Account


@dataclass(frozen=True, repr=False)
class SavedCounts(Result):
    input: Account
    output: str
    max_order: int
    fold_by: str | None
    rows: int
    merged: int

    @classmethod
    def of(cls, counts: Counts, output: PathLike) -> "SavedCounts":
        rows, parts = counts.db.size(counts.relation), len(counts.provenance) or 1
        return cls(counts.account, str(output), counts.max_order, counts.fold_by, rows, parts)

    def parts(self) -> list[str | Table]:
        what = "counts" if self.merged == 1 else f"the sum of {self.merged:,} sets of counts"
        saved = f"Saved {what} to order {self.max_order} in {self.output} ({plural(self.rows, 'row')})."
        return [self.input.sentences(), saved]
