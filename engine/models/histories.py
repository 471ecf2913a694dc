"""A caller's history, as reading it from the training log would have left it."""

from collections.abc import Iterable, Set
from itertools import groupby
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.lines import label_of
from trailchain.engine.trails.account import Preparation

REMEMBERED_LABELS = 1_000_000


class Histories:
    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self._mapping, _ = preparation.split()
        self._outside = frozenset(preparation.options.get("outside", ()))
        self._drops_repeats = drops_repeats(preparation)
        self._state_of: dict[str, str] = {}

    def prepared(self, history: Iterable[Any], mid_trail: bool) -> list[str | None]:
        """The states, oldest first, after None if they reach back to the trail's start."""
        if isinstance(history, str | bytes) or not hasattr(history, "__iter__"):
            raise TrailchainError(f"A history is a list of states, such as [{history!r}].")
        if type(history) is not list and isinstance(history, Set):
            raise TrailchainError("A history is a list of states, oldest first. A set has no order.")
        labels = [text for label in history if (text := label if type(label) is str else _text(label))]
        states = self._grouped(labels) if self._preparation.groupings else labels
        if self._outside:
            # --outside names a label or its group in the map, whatever --top-states did afterwards.
            names = zip(labels, self._mapping.states_of(labels), strict=True)
            if breaks := [place for place, pair in enumerate(names) if not self._outside.isdisjoint(pair)]:
                states, mid_trail = states[breaks[-1] + 1 :], False
        if self._drops_repeats:
            states = [state for state, _ in groupby(states)]
        return [*states] if mid_trail else [None, *states]

    def _grouped(self, labels: list[str]) -> list[str]:
        if len(self._state_of) > REMEMBERED_LABELS:
            self._state_of = {}
        state_of = self._state_of
        if new := [label for label in labels if label not in state_of]:
            state_of.update(zip(new, self._preparation.states_of(new), strict=True))
        return [state_of[label] for label in labels]


def drops_repeats(preparation: Preparation) -> bool:
    return any(map(preparation.options.get, ("drop_self_loops", "grid", "min_dwell")))


def _text(label: Any) -> str:
    if (text := label_of(label)) is None:
        raise TrailchainError("A history holds states only. Its start is implied, unless you pass mid_trail=True.")
    return text
