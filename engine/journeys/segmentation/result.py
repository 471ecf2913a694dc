"""What `segment` returns, and how it reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trailchain.engine.backends.table_files import write_table
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import plural
from trailchain.engine.trails.account import Account

if TYPE_CHECKING:
    import pandas as pd

CANDIDATES = {"segments": "d", "first_order_bits": ".4f", "with_memory_bits": ".4f"}


@dataclass(frozen=True)
class Segment:
    """One kind of user. `share` counts a user in doubt partly in each, and `size` in their likeliest one."""

    segment: int
    share: float
    size: int
    mean_length: float
    favoured_states: list[str | None]
    typical_trails: list[list[str]]


@dataclass(frozen=True)
class Candidate:
    """A number of segments that was tried, with its held-out bits a step."""

    segments: int
    first_order_bits: float
    with_memory_bits: float


@dataclass(frozen=True)
class Memory:
    """The held-out bits a step that memory saves with one segment, and that it still saves within the segments.

    `gain` is the former as a share of order 1's loss. The last three are None if there is no memory to explain.
    """

    order: int
    gain: float
    gain_bits: float
    remaining_bits: float
    explained_share: float | None = None
    explained_interval: tuple[float, float] | None = None
    remains: bool | None = None

    def sentence(self, noun: str, segments: int) -> str:
        if self.explained_share is None or self.explained_interval is None:
            return (
                f"Looking back past the current state does not help on held-out {noun}s: there is no memory to explain."
            )
        opening = f"Treating all {noun}s alike, looking further back cuts held-out loss by {self.gain:.1%}."
        if segments == 1:
            return f"{opening} With one segment, none of that is put down to {noun}s differing: it remains as memory."
        low, high = self.explained_interval
        share = f"{self.explained_share:.0%} of that (95% interval {low:.0%} to {high:.0%})"
        text = f"{opening} Differences between {noun}s explain {share}"
        if not self.remains:
            return (
                f"{text}. Within the segments, no memory was found: the past mostly tells which kind of {noun} it is."
            )
        return f"{text}, and {1 - self.explained_share:.0%} remains as memory within the segments."


@dataclass(frozen=True, repr=False, eq=False)
class Segmentation(Result):
    """Kinds of user. Only `users` and `save_users` give users' ids."""

    input: Account
    unit: str
    segments: tuple[Segment, ...]
    chosen_by: Literal["held_out", "max_segments", "option"]
    memory: Memory
    candidates: tuple[Candidate, ...]
    held_out: int
    max_order: int
    seed: int
    user_table: Table = field(repr=False)
    files: tuple[Path, ...] = field(repr=False)  # the log's, which `save_users` will not overwrite

    def users(self) -> "pd.DataFrame":
        """Each user_id with its segment and the probability of that. Without users, each trail and its copies."""
        return self.user_table.to_pandas()

    def save_users(self, file: PathLike) -> None:
        """Writes `users` as CSV or Parquet."""
        write_table(self.user_table, file, self.files)

    def parts(self) -> list[str | Table]:
        judged = f"Bits a step on {plural(self.held_out, f'held-out {self.unit}')}; lower is better"
        return [
            self.input.sentences(),
            self._finding() + self._unused(),
            self._segments(),
            self._trails(),
            Table.of(judged, self.candidates, CANDIDATES, "candidates"),
            self.memory.sentence(self.unit, len(self.segments)) + self._caution(),
        ]

    def _finding(self) -> str:
        number = len(self.segments)
        text = "" if self.unit == "user" else "The log has no users or has weights, so each trail stands for a user. "
        if self.chosen_by == "option":
            return f"{text}Split the {self.unit}s into {plural(number, 'segment')}, as asked."
        if self.chosen_by == "max_segments":
            return f"{text}Found {plural(number, 'segment')}, the most allowed. A higher --max-segments may find more."
        if number == 1:
            return f"{text}Found one segment: splitting the {self.unit}s does not predict held-out ones better."
        tried = self.candidates[-1].segments
        return f"{text}Found {number} segments. More, up to {tried}, do not predict held-out {self.unit}s better."

    def _unused(self) -> str:
        empty = sum(not one.size for one in self.segments)
        return f" No {self.unit} is likeliest to be in {empty} of them, so try fewer." if empty else ""

    def _caution(self) -> str:
        limited = self.chosen_by != "held_out" and self.memory.remains
        return " More segments might explain more of it." if limited else ""

    def _segments(self) -> Table:
        formats = {"segment": "d", "share": ".1%", "size": ",d", "mean_length": ".1f", "favoured_states": ""}
        table = Table.of("Segments", self.segments, formats)
        favoured = [", ".join(map(str, one.favoured_states)) for one in self.segments]
        columns = {name: table.columns[name] for name in formats} | {"favoured_states": favoured}
        return Table(table.title, columns, formats, name="segments")

    def _trails(self) -> Table:
        rows = [(one.segment, trail) for one in self.segments for trail in one.typical_trails]
        columns = {"segment": [number for number, _ in rows], "trail": [trail for _, trail in rows]}
        return Table("Typical trails, likeliest first", columns, {"segment": "d", "trail": ""}, name="typical_trails")
