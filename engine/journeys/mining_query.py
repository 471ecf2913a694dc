"""Which trails are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.lines import label_of
from trailchain.engine.models.model import Model
from trailchain.engine.ranges import check_whole
from trailchain.engine.text import listing

LONGEST = 100


@dataclass(frozen=True)
class Query:
    """Trails of `shortest` to `longest` states, from `start` to `end` if given. `whole` ones are not parts."""

    shortest: int
    longest: int
    start: str | None
    end: str | None
    whole: bool

    def __post_init__(self) -> None:
        check_whole("shortest", self.shortest, 1)
        check_whole("longest", self.longest, 1)
        if self.longest < self.shortest:
            raise TrailchainError(
                f"--longest {self.longest} is below --shortest, which is {self.shortest}. Lower that."
            )
        if self.longest > LONGEST:
            raise TrailchainError(f"Trails of up to {LONGEST} states can be mined, not {self.longest:,}.")

    @property
    def lengths(self) -> range:
        return range(self.shortest, self.longest + 1)

    def sentence(self) -> str:
        lengths = f"{self.shortest} to {self.longest}" if self.longest > self.shortest else self.longest
        ends = "".join(f" {word} {s!r}" for word, s in (("from", self.start), ("to", self.end)) if s is not None)
        return f"{'whole ' * self.whole}trails of {lengths} states{ends}"


def known_states(model: Model, labels: Sequence[object]) -> list[str]:
    """The model's state for each label, which may be one that the training log's preparation grouped."""
    numbers, names = model.arrays.numbers, [str(label_of(label)) for label in labels]
    grouped = model.arrays.preparation.states_of(names)
    states = [name if name in numbers else group for name, group in zip(names, grouped, strict=True)]
    for state in states:
        if state not in numbers:
            close = get_close_matches(state, [label for label in model.labels if label is not None])
            hint = f"Did you mean {listing(close)}?" if close else "`trailchain states MODEL` lists its states."
            raise TrailchainError(f"The model has never seen the state {state!r}. {hint}")
    return states
