"""Python's values as the names of states, spelt as a log would give them."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any, SupportsFloat

from trailchain.engine.base.errors import TrailchainError

State = str | SupportsFloat


def label_of(state: Any) -> str | None:
    """A value as a state's name, or None if it is missing."""
    state = state.item() if hasattr(state, "item") else state  # NumPy's scalars
    if state is None or type(state).__name__ == "NAType" or (isinstance(state, float) and math.isnan(state)):
        return None
    if isinstance(state, list | tuple | Mapping | Set):
        raise TrailchainError(f"A state must be text or a number, not {state!r:.80}.")
    if isinstance(state, bool):
        return str(state).lower()
    return str(int(state) if isinstance(state, float) and state.is_integer() and abs(state) < 1e18 else state)


def labels_of(states: Any, noun: str) -> list[str | None]:
    """The names in a trail or a history, which `noun` says it is."""
    if type(states) is not list and (
        isinstance(states, str | bytes | Mapping | Set) or not isinstance(states, Iterable)
    ):
        kind = "string" if isinstance(states, str) else type(states).__name__
        raise TrailchainError(f"A {noun} must be a list of states, oldest first, not a {kind}: {states!r:.80}.")
    return [state if type(state) is str else label_of(state) for state in states]


def labels_named(states: Any) -> list[str]:
    """The names of one state or of several."""
    several = isinstance(states, Iterable) and not isinstance(states, str)
    return [label for state in (states if several else [states]) if (label := label_of(state)) is not None]
