"""A caller's history, as reading it from the training log would have left it."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from trailchain.engine.counts.account import Preparation
from trailchain.engine.errors import TrailchainError

REMEMBERED_LABELS = 1_000_000


class Histories:
    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self._outside = frozenset(preparation.options.get("outside", ()))
        self._drops_repeats = bool(preparation.options.get("drop_self_loops"))
        self._state_of: dict[str, str] = {}

    def prepared(self, history: Iterable[Any], mid_trail: bool) -> list[str | None]:
        """The states, oldest first, after None if they reach back to the trail's start."""
        if isinstance(history, str | bytes) or not hasattr(history, "__iter__"):
            raise TrailchainError(f"A history is a list of states, such as [{history!r}].")
        labels = [label if type(label) is str else _text(label) for label in history]
        if not self._outside.isdisjoint(labels):
            last = max(place for place, label in enumerate(labels) if label in self._outside)
            labels, mid_trail = labels[last + 1 :], False
        if self._preparation.groupings:
            labels = self._grouped(labels)
        if self._drops_repeats:
            labels = [label for label, _ in groupby(labels)]
        return [*labels] if mid_trail else [None, *labels]

    def _grouped(self, labels: list[str]) -> list[str]:
        if len(self._state_of) > REMEMBERED_LABELS:
            self._state_of = {}
        state_of = self._state_of
        if new := [label for label in labels if label not in state_of]:
            state_of.update(zip(new, self._preparation.states_of(new), strict=True))
        return [state_of[label] for label in labels]


def _text(label: Any) -> str:
    if label is None:
        raise TrailchainError("A history holds states only. Its start is implied, unless you pass mid_trail=True.")
    return str(label).lower() if isinstance(label, bool) else str(label)
