"""Times and durations, as microseconds."""

import re
from datetime import UTC, datetime, timedelta

from trailchain.engine.errors import TrailchainError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS = {"ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}


def duration(text: str, flag: str) -> int:
    match = re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]+)?)\s*([a-z]+)\s*", str(text).lower())
    if not match or match[2] not in _MICROSECONDS:
        raise TrailchainError(f"Cannot read {flag} {text!r}. Give a number and a unit, such as 90s, 30m, 2h or 1d.")
    return round(float(match[1]) * _MICROSECONDS[match[2]])


def instant(text: str, flag: str) -> int:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        raise TrailchainError(f"Cannot read {flag} {text!r}. Write it like 2024-03-01 or 2024-03-01T10:00.") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(microseconds: int) -> str:
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")
