"""What was read, what was dropped and how it was prepared."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trailchain.engine.base.text import plural
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import CONVERSION
from trailchain.engine.trails.groups import OTHER, Grouping, grouped, read_map


@dataclass(frozen=True)
class Account:
    """`rows` always equals `kept` plus the sum of `dropped`. Events and trails count every weighted copy."""

    rows: int
    kept: int
    events: int
    trails: int
    states: int
    dropped: Mapping[str, int]
    longest_trails: tuple[int, ...]
    first_time: str | None = None
    last_time: str | None = None
    tied_share: float | None = None
    unmapped_share: float | None = None
    input_span: tuple[str, str] | None = None  # the first and last time before --since and --until

    def sentences(self) -> str:
        text = (
            f"Read {plural(self.rows, 'row')}: {plural(self.events, 'event')} in {plural(self.trails, 'trail')} "
            f"over {plural(self.states, 'state')}"
        )
        if self.first_time and self.last_time:
            text += f", {self.first_time[:10]} to {self.last_time[:10]}"
        text += f". The longest trail has {plural(self.longest_trails[0], 'event')}." if self.longest_trails else "."
        if self.dropped:
            text += f" Dropped {', '.join(f'{rows:,} ({reason})' for reason, rows in self.dropped.items())}."
        if self.tied_share:
            share = "Under 0.1%" if self.tied_share < 0.001 else f"{self.tied_share:.1%}"
            text += f" {share} of events have the same time as the one before."
        if self.unmapped_share is not None:
            text += f" The map leaves {self.unmapped_share:.2%} of events unmapped."
        return text


@dataclass(frozen=True)
class Preparation:
    """How a log became trails, so that a model can prepare a new log the same way. Equal ones prepare alike.

    `options` are the reading options that shape trails, with `"map": True` where a map was used. `groupings` are
    what --map and --top-states did, in order (see `grouped`). Both are in JSON's types.
    """

    options: Mapping[str, Any] = field(default_factory=dict)
    groupings: tuple[Grouping, ...] = ()

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Preparation":
        return cls(document["options"], tuple(document["groupings"]))

    def to_json(self) -> dict[str, Any]:
        return {"options": dict(self.options), "groupings": list(self.groupings)}

    def states_of(self, labels: Sequence[str]) -> list[str]:
        """The state that each label of a raw log stands for."""
        states = list(labels)
        for grouping in self.groupings:
            states = grouped(grouping, states)
        return [label if label == CONVERSION else state for label, state in zip(labels, states, strict=True)]

    def then(self, later: "Preparation") -> "Preparation":
        """The preparation of counts that were made with this one and then relabelled by `later`."""
        return Preparation({**self.options, **later.options}, self.groupings + later.groupings)

    def split(self) -> tuple["Preparation", "Preparation"]:
        """What comes before the first --top-states, and the rest."""
        maps = tuple(itertools.takewhile(lambda grouping: "keep" not in grouping, self.groupings))
        return Preparation(self.options, maps), Preparation({}, self.groupings[len(maps) :])

    def top_states(self, number: int, visits: Mapping[str, int]) -> "Preparation":
        """The step that keeps the commonest of this preparation's states, which have these numbers of visits."""
        states = visits.keys() - {CONVERSION} - ({OTHER} if self.groupings else set())
        commonest = sorted(states, key=lambda state: (-visits[state], state))[:number]
        return Preparation({"top_states": number}, ({"keep": sorted(commonest)},))


def prepare(options: ReadOptions, visits: Mapping[str, int]) -> Preparation:
    """Applies --map and then --top-states to labels with these numbers of visits."""
    preparation = Preparation(options.shaping())
    if options.map is not None:
        preparation = preparation.then(Preparation({"map": True}, (read_map(options.map, options.encoding),)))
    if options.top_states is None:
        return preparation
    totals: Counter[str] = Counter()
    for state, number in zip(preparation.states_of(list(visits)), visits.values(), strict=True):
        totals[state] += number
    return preparation.then(preparation.top_states(options.top_states, totals))
