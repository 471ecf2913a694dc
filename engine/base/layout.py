"""Tables that fit the terminal, with long names shortened so that they stay distinct."""

import os
import re
import shutil
import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest

from trailchain.engine.base.text import ARROW, GUTTER, align, width_of

PIPE_WIDTH = 120
SHORTEST_NAME, SHORTEST_IN_TRAIL = 16, 28  # past these, it is better to use more lines
PROSE_SPACES = 6  # text with this many is wrapped, not shortened
MOST_LINES = 8  # of one trail
CUT = "…"
SHORTENED = f"{CUT} marks a shortened name. JSON and table files keep it whole."
_SEPARATOR = re.compile(r"[\W_]")

Rows = Sequence[Sequence[str]]


def terminal_width() -> int | None:
    """The columns of the terminal, or those that COLUMNS asks for. None for a pipe or a file."""
    if os.environ.get("COLUMNS", "").isdecimal() or (sys.stdout and sys.stdout.isatty()):
        return shutil.get_terminal_size().columns
    return None


def fitted(rows: Rows, to_right: Sequence[bool], width: int, *, shorten: bool = True) -> str:
    """A header and its rows within `width`. Figures, which go to the right, are never touched.

    Headings wrap, then names shrink, then trails fold and count their repeats,
    and at last the columns that are left go in a table below.
    Without `shorten`, only headings and trails give way, so every name can be searched for.
    """
    whole = align(rows, to_right)
    if _widest(whole.split("\n")) <= width or not (shorten or ARROW in whole):
        return whole
    header, *body = rows
    columns = [[row[place] for row in body] for place in range(len(header))]
    texts = [place for place, right in enumerate(to_right) if not right]
    least = [_widest(heading.split(" ")) for heading in header]
    widths = [max(_widest(column), words) for column, words in zip(columns, least, strict=True)]
    room = width - sum(widths) + sum(widths[place] for place in texts) - len(GUTTER) * (len(header) - 1)
    cap = next((n for n in range(width, SHORTEST_NAME, -1) if sum(min(widths[p], n) for p in texts) <= room), 0)
    cap = cap or max(SHORTEST_NAME, width // 3)
    narrowed = {place: _shortened_cells(columns[place], cap) if shorten else columns[place] for place in texts}
    note = [*_folded(SHORTENED, width)] if any(narrowed[place] != columns[place] for place in texts) else []

    cells = [[_folded(_with_runs(c), cap) for c in narrowed.get(place, column)] for place, column in enumerate(columns)]
    if shorten:
        cells = [[_without_middle_lines(lines) for lines in column] for column in cells]
    widths = [max(words, *map(_widest, column), 0) for column, words in zip(cells, least, strict=True)]
    cells = [[_wrapped(h.split(" "), size), *column] for h, size, column in zip(header, widths, cells, strict=True)]
    blocks = _blocks(widths, width) if shorten else [list(range(len(widths)))]
    tables = [_aligned([cells[place] for place in block], [to_right[place] for place in block]) for block in blocks]
    return "\n".join(["\n\n".join(tables), *note])


def _folded(text: str, width: int) -> list[str]:
    """The lines of a trail, broken between its states, or of prose."""
    first, *later = text.split(ARROW)
    pieces = [first, *(ARROW.lstrip() + state for state in later)]
    return _wrapped([word for piece in pieces for word in (piece.split(" ") if _is_prose(piece) else [piece])], width)


def _without_middle_lines(lines: list[str]) -> list[str]:
    """A long trail's start and end, or one crawler would fill the screen."""
    if len(lines) <= MOST_LINES or not lines[-1].startswith(f" {ARROW}"):
        return lines
    return [*lines[: MOST_LINES - 2], f" {ARROW}{CUT} ({len(lines) - MOST_LINES + 1:,} more lines)", lines[-1]]


def shortened(names: Iterable[str], width: int) -> dict[str, str]:
    """A distinct name within `width` for each. It loses the start that it shares, then the end, and then its middle."""
    names = sorted(set(names))
    starts = Counter(name[:cut] for name in names for cut in _cuts(name))
    ends = Counter(name[cut:] for name in names for cut in _cuts(name))
    short = {name: name for name in names if width_of(name) <= width}
    long = [name for name in names if name not in short]
    taken = set(short)
    for name in long:
        cuts = _cuts(name)
        firsts = [cut for cut in cuts if starts[name[:cut]] > 1] or [0]
        # What most names start with, such as a host, goes whole.
        common = [cut for cut in firsts if 2 * starts[name[:cut]] > len(long) and name[cut] in "/: "]
        firsts = [cut for cut in firsts if cut >= max(common, default=0)]
        lasts = [len(name), *(cut for cut in reversed(cuts) if ends[name[cut:]] > 1 and cut > firsts[-1] + 1)]
        spans = [(first, len(name)) for first in sorted(firsts, key=lambda cut: name[cut] != "/")]
        spans += [(firsts[-1], last) for last in lasts]
        options = [CUT * (first > 0) + name[first:last] + CUT * (last < len(name)) for first, last in spans]
        text = next((option for option in options if width_of(option) <= width), options[-1])
        label, number = _without_middle(text, width), 1
        while label in taken:
            number += 1
            label = f"{_without_middle(text, width - len(str(number)) - 2)} #{number}"
        short[name] = label
        taken.add(label)
    return short


def _cuts(name: str) -> list[int]:
    return [match.start() for match in _SEPARATOR.finditer(name, 2)]


def _without_middle(text: str, width: int) -> str:
    kept = min(len(text), width)
    label = text
    while width_of(label) > width:
        kept -= 1
        label = text[: kept - kept // 2] + CUT + text[len(text) - kept // 2 :]
    return label


def _shortened_cells(cells: Sequence[str], width: int) -> list[str]:
    if _widest(cells) <= width:
        return list(cells)
    trails = [cell.split(ARROW) for cell in cells]
    if max(map(len, trails)) > 1:
        sizes = {tuple(map(width_of, trail)) for trail in trails}

        def too_wide(most: int) -> bool:
            return any(sum(min(size, most) + len(ARROW) for size in own) > width + len(ARROW) for own in sizes)

        width = min(max(bisect(range(width), False, key=too_wide) - 1, SHORTEST_IN_TRAIL), width - len(ARROW) - 1)
    short = shortened((name for trail in trails for name in trail if not _is_prose(name, width)), width)
    return [ARROW.join(short.get(name, name) for name in trail) for trail in trails]


def _with_runs(trail: str) -> str:
    runs = [(state, len(list(run))) for state, run in groupby(trail.split(ARROW))]
    return ARROW.join(ARROW.join([state] * n) if n < 3 else f"{state}{ARROW}({n - 1} more times)" for state, n in runs)


def _is_prose(text: str, width: int = PIPE_WIDTH) -> bool:
    return text.count(" ") >= PROSE_SPACES and _widest(text.split(" ")) <= width


def _widest(texts: Iterable[str]) -> int:
    return max(map(width_of, texts), default=0)


def _wrapped(words: Sequence[str], width: int) -> list[str]:
    lines = [words[0]]
    for word in words[1:]:
        if width_of(lines[-1]) + 1 + width_of(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append("  " * word.startswith(ARROW.lstrip()) + word)
    return lines


def _blocks(widths: Sequence[int], width: int) -> list[list[int]]:
    """Runs of columns that fit. Each starts with the first, which names the rows."""
    blocks = [[0]]
    for place in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[p] + len(GUTTER) for p in blocks[-1]) + widths[place] > width:
            blocks.append([0])
        blocks[-1].append(place)
    return blocks


def _aligned(columns: Sequence[Rows], to_right: Sequence[bool]) -> str:
    """Columns whose cells have several lines. Headings rest on the rule, and other cells hang from their row."""
    headings, *rows = zip(*columns, strict=True)
    header = list(zip_longest(*map(reversed, headings), fillvalue=""))[::-1]
    body = [line for row in rows for line in zip_longest(*row, fillvalue="")]
    return align([*header, *body], to_right, len(header))
