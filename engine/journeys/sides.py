"""The groups that --by sets side by side. Past fifty, the small ones are pooled."""

from dataclasses import dataclass

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import render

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
        if not self.pooled:
            return ""
        return f"--by gives more than {MOST_SIDES} groups, so the {self.pooled:,} smallest are pooled as one."
