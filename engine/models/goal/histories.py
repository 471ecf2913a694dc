"""The histories of trails on their way to a goal, and the facts about each that a chance may rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, numbered, owners, run_starts, sort_order, spans

BANDS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 28, 40, 80)  # a count is rounded down to one of these
BAND_OF = np.array([max(band for band in (0, *BANDS) if band <= count) for count in range(BANDS[-1] + 1)], np.int32)

FACTS = ("state1", "state2", "state3", "first", "length", "repeats", "variety", "visited", "times")
STATE_FACTS = ("state1", "state2", "state3", "first", "visited")


@dataclass(frozen=True)
class Histories:
    """Trails end to end, none of them empty. Each event ends one history: its trail so far."""

    state: Ints
    events: Ints  # of each trail

    @cached_property
    def trail(self) -> Ints:
        return owners(self.events)

    @cached_property
    def starts(self) -> Ints:
        return np.asarray(np.cumsum(self.events) - self.events)

    @cached_property
    def length(self) -> Ints:
        return np.asarray(np.arange(1, len(self.state) + 1) - self.starts[self.trail], np.int32)

    @cached_property
    def left(self) -> Ints:
        """The events from each one to its trail's end, itself included."""
        return np.asarray(self.events[self.trail] - self.length + 1)

    @cached_property
    def repeats(self) -> Ints:
        """The visits so far to the current state."""
        order = sort_order([self.state])
        starts = run_starts(self.state[order], self.trail[order])
        repeats = np.empty(len(order), np.int32)
        repeats[order] = np.arange(1, len(order) + 1) - np.flatnonzero(starts)[numbered(starts)]
        return repeats

    def running(self, values: Floats) -> Floats:
        """The sum of `values` over each event and those before it in its trail."""
        total = np.cumsum(values, dtype=np.float64)
        total -= np.repeat(total[self.starts] - values[self.starts], self.events)
        return total

    def remaining(self, values: Floats) -> Floats:
        """The sum of `values` over each event and those after it in its trail."""
        total = np.cumsum(values, dtype=np.float64)
        return np.asarray(np.repeat(total[self.starts + self.events - 1], self.events) - total + values)

    @cached_property
    def facts(self) -> dict[str, Ints]:
        """What each history has one value of."""
        latest = {f"state{back + 1}": np.roll(self.state, back) * (self.length > back) for back in range(3)}
        variety = self.running((self.repeats == 1).astype(np.float64)).astype(np.int32)
        counts = {"length": self.length, "repeats": self.repeats, "variety": variety}
        bands = {name: BAND_OF.take(count, mode="clip") for name, count in counts.items()}
        return {**latest, "first": np.repeat(self.state[self.starts], self.events), **bands}

    def cases(self, term: Sequence[str], paired: Bools) -> tuple[Ints | None, list[Ints]]:
        """The events at which a term applies, or None for all, and the values of its facts there.

        A term with `times` is given at the event that makes that many visits, and lasts for the rest of the trail.
        Any other with `visited` applies once for each state that the trail has visited, of those marked `paired`.
        """
        events: Ints
        if "times" in term:
            events = np.flatnonzero(self.facts["repeats"] == self.repeats)
            return events, [self.state[events], self.repeats[events]]
        if "visited" not in term:
            return None, [self.facts[name] for name in term]
        arrivals = np.flatnonzero((self.repeats == 1) & paired.take(self.state, mode="clip"))
        events, visited = spans(arrivals, self.left[arrivals]), np.repeat(self.state[arrivals], self.left[arrivals])
        return events, [visited if name == "visited" else self.facts[name][events] for name in term]


def before_goal(state: Ints, events: Ints, goals: Sequence[int]) -> tuple[Bools, Bools]:
    """For trails end to end: the events that come before their trail's first goal, and the trails that reach one."""
    trail, at_goal = owners(events), np.flatnonzero(np.isin(state, goals))
    first = np.full(len(events), len(state))
    np.minimum.at(first, trail[at_goal], at_goal)
    return np.arange(len(state)) < first[trail], first < len(state)
