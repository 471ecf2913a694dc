"""Times and durations, as microseconds."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from trailchain.engine.base.errors import TrailchainError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {
    "ms millisecond milliseconds": 10**3,
    "s sec secs second seconds": 10**6,
    "m min mins minute minutes": 60 * 10**6,
    "h hr hrs hour hours": 3600 * 10**6,
    "d day days": 86400 * 10**6,
    "w week weeks": 7 * 86400 * 10**6,
}
_MICROSECONDS = {name: size for names, size in _UNITS.items() for name in names.split()}
_NEXT_UNIT_FROM = {"m": 3599.5, "h": 86370}  # seconds
_AMOUNT = r"([0-9]{1,16}(?:\.[0-9]{1,9})?) ?([a-z]{1,12}) ?"


@dataclass(frozen=True)
class Time:
    """A duration, or a moment since 1970, beside the text that gave it. So 30m equals 1800s, and prints as 30m."""

    microseconds: int
    text: str = field(compare=False)

    def __str__(self) -> str:
        return self.text


def duration(text: str, flag: str = "") -> int:
    written = text.strip().lower()
    amounts = re.findall(_AMOUNT, written) if re.fullmatch(f"(?:{_AMOUNT}){{1,4}}", written) else []
    if not amounts or any(unit not in _MICROSECONDS for _, unit in amounts):
        raise TrailchainError(f"Cannot read {flag} {text!r}. Give a number and a unit, such as 90s, 30m, 2h or 1d.")
    return min(sum(round(float(number) * _MICROSECONDS[unit]) for number, unit in amounts), 2**62)


def instant(text: str, flag: str = "") -> int:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        raise TrailchainError(f"Cannot read {flag} {text!r}. Write it like 2024-03-01 or 2024-03-01T10:00.") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(microseconds: int) -> str:
    try:
        return (_EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")
    except OverflowError:
        raise TrailchainError("A time lies outside the years 1 to 9999. Check --time and --time-format.") from None


def duration_text(seconds: float) -> str:
    """A duration in its two largest units, as `duration` reads it: 45s, 3m 20s, 2d 4h."""
    if seconds < 59.5:
        return f"{seconds * 1000:.3g}ms" if 0 < seconds < 0.9995 else f"{round(seconds, 1 if seconds < 10 else 0):g}s"
    large, small = next(pair for pair in ("ms", "hm", "dh") if pair == "dh" or seconds < _NEXT_UNIT_FROM[pair[0]])
    parts = divmod(round(seconds * 10**6 / _MICROSECONDS[small]), _MICROSECONDS[large] // _MICROSECONDS[small])
    return f"{parts[0]}{large}" + (f" {parts[1]}{small}" if parts[1] else "")


def seconds_text(seconds: float | None) -> str | None:
    return None if seconds is None else duration_text(seconds)


def round_duration(microseconds: int, *, up: bool) -> int:
    """A nearby duration that is easy to say: whole days, hours, minutes or seconds, where there are at least five."""
    unit = next((size for name in "dhms" if microseconds >= 5 * (size := _MICROSECONDS[name])), 1)
    return (-(-microseconds // unit) if up else microseconds // unit) * unit
