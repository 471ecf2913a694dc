"""The names of states, as charts and pages show them: short, distinct, and safe beside other text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from trailchain.engine.base.layout import CUT, shortened
from trailchain.engine.base.text import printable

LONGEST_LABEL, LONGEST_WHOLE = 36, 400
# Between these marks, a right-to-left name cannot reorder the words and numbers round it.
ISOLATE, END_ISOLATE = "\u2068", "\u2069"
_ISOLATED = re.compile(f"{ISOLATE}([^{ISOLATE}{END_ISOLATE}]*){END_ISOLATE}")
MOST_AT_ONCE, TYPICAL = 5000, 20


@dataclass
class _Book:
    """The labels given so far. Of very many states, each is `waiting` until it is shown, and is then shortened beside
    a few `typical` ones."""

    labels: dict[str, str] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)  # by label
    plotted: dict[str, str] = field(default_factory=dict)
    waiting: set[str] = field(default_factory=set)
    typical: list[str] = field(default_factory=list)

    def add(self, states: Iterable[str | None]) -> None:
        if not (new := {name: _bounded(name) for name in states if name is not None and name not in self.labels}):
            return
        short = shortened([*new.values(), *self.typical], LONGEST_LABEL)
        for name in new.values():
            if short[name] != name and not any(map(str.isalnum, short[name])):  # a home page is all that others share
                short[name] = CUT + name.split("://")[-1][1 - LONGEST_LABEL :]
        for name in sorted(new, key=lambda name: (short[new[name]] != name, name)):  # whole names choose first
            label, number = short[new[name]], 1
            while label in self.states:
                number += 1
                label = f"{short[new[name]]} #{number}"
            self.labels[name], self.states[label] = label, name


_PAGE: ContextVar[_Book | None] = ContextVar("page_names", default=None)


class Names:
    """A distinct label for each state. Long names lose what they share with the others, such as a host.

    Inside `one_naming`, every instance gives the same labels.
    """

    def __init__(self, states: Iterable[str | None] = ()) -> None:
        self._book = _PAGE.get() or _Book()
        self._book.add(states)

    def short(self, name: str) -> str:
        """Plain text, for an element of its own, such as a <bdi>."""
        if name not in self._book.labels:
            self._book.add([name])
        return self._book.labels[name]

    def label(self, name: str, shorter: str = "") -> str:
        """For Plotly's text, or a `shorter` one. A page shows the whole name when it is hovered or focused."""
        if (short := shorter or self.short(name)) != name:
            self._book.plotted[short] = _bounded(name)
        return literal(isolated(short))

    def whole(self, name: str) -> str:
        """For Plotly's hover text."""
        return literal(isolated(clipped(name, 120)))

    def quoted(self, name: str) -> str:
        """For a title or a sentence. A page shows the whole name when it is hovered or focused."""
        return f"“{isolated(self.short(name))}”"

    def state_of(self, label: str) -> str | None:
        return self._book.states.get(label)

    def __contains__(self, name: str) -> bool:
        return name in self._book.labels or name in self._book.waiting

    @property
    def plotted(self) -> dict[str, str]:
        """The whole name behind each shortened label that a chart has used."""
        return dict(self._book.plotted)


@contextmanager
def one_naming(states: Sequence[str | None] = ()) -> Iterator[None]:
    """Gives a state one label in all the charts and the page that are made inside it."""
    book = _PAGE.get() or _Book()
    if len(states) > MOST_AT_ONCE:
        book.waiting.update(filter(None, states))
        book.typical += [_bounded(name) for name in states[:: len(states) // TYPICAL] if name]
    else:
        book.add(states)
    token = _PAGE.set(book)
    try:
        yield
    finally:
        _PAGE.reset(token)


def _bounded(name: str) -> str:
    return clipped(name, LONGEST_WHOLE)


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in text)


def isolated(text: str) -> str:
    return f"{ISOLATE}{text}{END_ISOLATE}" if is_right_to_left(text) else text


def unmarked(text: str) -> str:
    """A title or a sentence without its isolating marks, which a terminal would show."""
    return _ISOLATED.sub(r"\1", text)


def clipped(text: str, most: int = LONGEST_LABEL) -> str:
    """Text cut to length in the middle. For the name of a state use `Names`, which keeps them distinct."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 3]}{CUT}{text[most // 3 + 1 - most :]}"


def literal(text: str, most: int = LONGEST_WHOLE) -> str:
    """Text that Plotly shows as it is. It would otherwise act on tags, entities, %{fields} and $maths$."""
    pieces = (clipped(piece, most) for piece in _ISOLATED.split(text))
    text = "".join(f"{ISOLATE}{piece}{END_ISOLATE}" if place % 2 else piece for place, piece in enumerate(pieces))
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")
