"""The groups that --by sets side by side. Past fifty, the small ones are pooled."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.logs.kinds import Log
from trailchain.engine.trails.trails import Trails

MOST_SIDES = 50
NO_TAG = "(missing)"


@dataclass(frozen=True)
class Sides:
    """`sql` turns a row's tag into a place in `names`. If `pooled` groups are too small, they share the last."""

    names: tuple[str, ...]
    sql: str
    pooled: int = 0

    @classmethod
    def by_tag(cls, db: Database, trails: str) -> "Sides":
        """A side for each tag of a relation with `tag` and `weight`, in the tags' order."""
        found = db.rows("journeys/largest_tags", trails=trails, limit=MOST_SIDES)
        groups = found[0][1] if found else 0
        pooled = groups - (MOST_SIDES - 1) if groups > MOST_SIDES else 0
        tags = sorted((tag for tag, _ in found[: groups - pooled]), key=lambda tag: (tag is None, tag))
        names = [NO_TAG if tag is None else tag for tag in tags] + [f"({pooled:,} others)"] * bool(pooled)
        return cls(tuple(names), render("journeys/side", tags=tags) if tags else "0", pooled)

    def sentences(self) -> str:
        return pooling_note(self.pooled)


def pooling_note(pooled: int) -> str:
    return f"--by gives more than {MOST_SIDES} groups, so the {pooled:,} smallest are pooled as one." if pooled else ""


@contextmanager
def tagged_by(by: str | None, log: Log, options: Mapping[str, Any]) -> Iterator[ReadOptions]:
    """Lends the options that tag each trail with `by`. Errors then name the option that the user gave."""
    tagged = isinstance(log, Trails) and log.plan.options.tag == by
    try:
        yield ReadOptions.of({**options, "tag": None if tagged else by})
    except TrailchainError as error:
        if "--tag" not in error.message:
            raise
        advice = " Read them with `tag` set to this column." if "already read" in error.message else ""
        raise TrailchainError(error.message.replace("--tag", "--by") + advice) from error
