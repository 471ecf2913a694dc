"""Checks of the numbers that users give to a method."""

import math
from numbers import Integral, Real

from trailchain.engine.base.errors import TrailchainError, flag


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"between {least} and {most}" if most < math.inf else f"of at least {least}"
        raise TrailchainError(f"{flag(name)} must be a whole number {span}, not {value!r}.")


def check_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most or value == math.inf:
        span = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
        raise TrailchainError(f"{flag(name)} must be a number {span}, not {value!r}.")
