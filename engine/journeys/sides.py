"""The groups that --by sets side by side. Past fifty, the small ones are pooled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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

    def of_one_user(self, db: Database, trails: str) -> tuple[str, ...]:
        """The names of the sides that hold a single user. Such a name may be that user's id."""
        return tuple(
            sorted(self.names[side] for (side,) in db.rows("journeys/lone_sides", trails=trails, side=self.sql))
        )


def pooling_note(pooled: int) -> str:
    return f"--by gives more than {MOST_SIDES} groups, so the {pooled:,} smallest are pooled as one." if pooled else ""


def inflation_note(times: str) -> str:
    text = f"The weights look scaled up: they count each trail that was seen about {times}."
    return f"{text} The tests and intervals allow for that."


def tagged_by(by: str | None, log: Log, options: Mapping[str, Any]) -> ReadOptions:
    """The options that tag each trail with `by`. Trails that are already read must have that tag."""
    if not isinstance(log, Trails):
        return replace(ReadOptions.of({**options, "tag": by}), set_by={"tag": "by"})
    if by not in (None, log.plan.options.tag):
        raise TrailchainError(f"--by cannot apply: these trails are already read. Read them with --tag {by!r}.")
    return ReadOptions.of(options)
