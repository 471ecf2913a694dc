"""Finds the states that an option names."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import warn
from trailchain.engine.base.text import listing
from trailchain.engine.trails.plan import Plan, grouped


def readings_of(text: str) -> list[tuple[str, ...]]:
    """The ways to read text such as "a|b" or "a,b", most literal first: as one state, or as several."""
    splits = (re.split(separator, text) for separator in (r"\s*\|\s*", r"\s*,\s*"))
    several = (tuple(dict.fromkeys(filter(None, names))) for names in splits)
    return [(text,), *(names for names in several if len(names) > 1)]


def meant(readings: Sequence[tuple[str, ...]], labels: Sequence[str | None]) -> tuple[str, ...]:
    """The first reading that names a state of the log."""
    return next((names for names in readings if any(name in labels for name in names)), readings[0])


def numbers_of(names: Sequence[str], labels: Sequence[str | None], plan: Plan, option: str) -> list[int]:
    """The places in `labels` of these names. Some may be missing, with a warning, but not all."""
    found = [number for number, label in enumerate(labels) if label in names]
    for name in (name for name in names if name not in labels):
        [group] = grouped([name], plan.groupings, plan.spared)
        if group != name and group in labels:
            advice = f"Once states are grouped it is part of {group!r}."
        elif near := get_close_matches(name, states := [label for label in labels[:10_000] if label is not None]):
            advice = f"Did you mean {listing(near)}?"
        else:
            advice = f"The states are {listing(states)}."
        if not found:
            raise TrailchainError(f"{option} {name!r} never occurs in this log. {advice}")
        warn(f"{option} {name!r} never occurs in this log. {advice}")
    return found
