"""What the objects that keep their data in DuckDB share: a lifetime, and pickling."""

from dataclasses import dataclass, replace
from typing import Any, Self

from trailchain.engine.backends.duck import Database


@dataclass(frozen=True, repr=False, eq=False)
class Stored:
    """Its tables go when it is closed, at the end of its `with` block, or when nothing refers to it any more."""

    db: Database
    relation: str

    @property
    def thread_limit(self) -> int | None:
        """The `threads` that it was made with. Work on it keeps to them."""
        return self.db.thread_limit

    def borrowed(self, memory_limit: str | None = None) -> Self:
        """The same data, for an analysis. Whatever that makes in the database goes with this copy."""
        return replace(self, db=self.db.borrowed(memory_limit))

    def close(self) -> None:
        """Frees its memory and its temporary files. Results that were made from it stay whole."""
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _relations(self) -> list[str]:
        """All that a copy needs."""
        return [self.relation]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"db": (self.db.dump(self._relations()), self.db.memory_limit)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        content, memory_limit = state["db"]
        vars(self).update(state, db=Database(memory_limit))
        self.db.restore(content, self._relations())
