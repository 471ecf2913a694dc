"""The steps of a funnel, and the states that each stands for."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.labels import State, labels_named
from trailchain.engine.base.text import START
from trailchain.engine.journeys.named_states import meant, numbers_of, readings_of
from trailchain.engine.trails.plan import Plan

Steps = Iterable[State | Iterable[State] | None]
MOST_STEPS = 32


@dataclass(frozen=True)
class Step:
    """The ways to read one step, most literal first: text such as "a|b" or "a,b" is one state if the log has it.

    The trail's start has no reading.
    """

    readings: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, step: State | Iterable[State] | None) -> "Step":
        if step is None:
            return cls(())
        if not (names := tuple(dict.fromkeys(filter(None, labels_named(step))))):
            raise TrailchainError("A --step is empty. Name a state.")
        return cls(tuple(readings_of(names[0])) if isinstance(step, str) else (names,))

    def is_start(self, labels: Sequence[str | None] = ()) -> bool:
        return not self.readings or (self.readings[0] == (START,) and START not in labels)

    def names(self, labels: Sequence[str | None]) -> tuple[str, ...]:
        return meant(self.readings, labels)


def steps_of(steps: Steps) -> list[Step]:
    if isinstance(steps, str | Mapping | Set) or not isinstance(steps, Iterable):
        raise TrailchainError(f"--step takes a list of steps in order, not {steps!r:.80}.")
    found = list(map(Step.of, steps))
    if not 1 <= len(found) <= MOST_STEPS:
        raise TrailchainError(f"A funnel has 1 to {MOST_STEPS} steps, not {len(found)}. Give each with --step.")
    return found if found[1:] else [Step(()), *found]


def states_of(steps: Sequence[Step], labels: Sequence[str | None], plan: Plan) -> list[list[str]]:
    """The states of each step that the log has. The trail's start has none."""
    if any(step.is_start(labels) for step in steps[1:]):
        raise TrailchainError(f"{START} can only be the first --step, and another must follow it.")
    numbers = [
        [] if step.is_start(labels) else numbers_of(step.names(labels), labels, plan, "--step") for step in steps
    ]
    return [[str(labels[state]) for state in states] for states in numbers]
