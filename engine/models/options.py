"""Checks of the numbers that users give to a method."""

from numbers import Integral

from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import flag


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise TrailchainError(f"{flag(name)} must be a whole number of at least {least}, not {value!r}.")
