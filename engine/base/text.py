"""Text for people: safe to print, and lined up."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters and the marks that reorder text would let a state's name redraw the terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
START, END = "(start)", "(end)"  # the reset state, in a history and as a next state
ARROW, GUTTER = " > ", "  "  # between the states of a trail, and between columns


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """A share with as many digits as a reader needs: 41%, 6.2%, 0.04%."""
    size = abs(share)
    if 0 < size < 0.00005:
        return "under 0.01%" if share > 0 else "0%"
    whole = size == 0 or size >= 0.9995 or 0.0995 <= size < 0.995
    return f"{share:.{0 if whole else 1 if size >= 0.001 else 2}%}"


def precise_percent(share: float) -> str:
    """A share with enough digits to tell the ends of an interval apart: 41.3%, 6.24%, 0.0412%."""
    return f"{share:.{1 if abs(share) >= 0.1 else 2 if abs(share) >= 0.001 else 4}%}"


def listing(names: Iterable[str], most: int = 20) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def state_name(state: str | None, reset: str) -> str:
    """A state as people see it. One that is called as the reset state is shown gets quotes."""
    return reset if state is None else f'"{state}"' if state in (START, reset) else state


def path_text(states: Sequence[str | None], start: str = START) -> str:
    """States in the order of their visits."""
    return ARROW.join(state_name(state, END if any(states[:place]) else start) for place, state in enumerate(states))


def align(rows: Sequence[Sequence[str]], to_right: Sequence[bool], header: int = 1) -> str:
    """The rows of the `header`, a rule and the other rows, in columns."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in [*rows[:header], ["-" * width for width in widths], *rows[header:]]:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, to_right, strict=True)]
        lines.append(GUTTER.join(cells).rstrip())
    return "\n".join(lines)


def width_of(text: str) -> int:
    """The columns that it takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in text)
