"""The names of states, as charts and pages show them: short, distinct, and safe beside other text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trailchain.engine.base.layout import CUT, shortened
from trailchain.engine.base.text import printable

LONGEST_LABEL, LONGEST_WHOLE = 36, 400
# Between these marks, a right-to-left name cannot reorder the words and numbers round it.
ISOLATE, END_ISOLATE = "\u2068", "\u2069"
_ISOLATED = re.compile(f"{ISOLATE}([^{ISOLATE}{END_ISOLATE}]*){END_ISOLATE}")
_PAGE: ContextVar["Names | None"] = ContextVar("page_names", default=None)


class Names:
    """A distinct label for each state. Long names lose what they share with the others, such as a host.

    Inside `one_naming`, every instance gives the same labels.
    """

    def __init__(self, states: Iterable[str | None] = ()) -> None:
        page = _PAGE.get()
        self._labels: dict[str, str] = page._labels if page else {}
        self._states: dict[str, str] = page._states if page else {}
        self._plotted: dict[str, str] = page._plotted if page else {}
        self._add(states)

    def short(self, name: str) -> str:
        """Plain text, for an element of its own, such as a <bdi>."""
        if name not in self._labels:
            self._add([name])
        return self._labels[name]

    def label(self, name: str) -> str:
        """For Plotly's text. A page shows the whole name when the label is hovered or focused."""
        if (short := self.short(name)) != name:
            self._plotted[short] = clipped(name, LONGEST_WHOLE)
        return literal(isolated(short))

    def whole(self, name: str) -> str:
        """For Plotly's hover text."""
        return literal(isolated(clipped(name, 120)))

    def quoted(self, name: str) -> str:
        """For a title or a sentence. A page shows the whole name when it is hovered or focused."""
        return f"“{isolated(self.short(name))}”"

    def state_of(self, label: str) -> str | None:
        return self._states.get(label)

    def __contains__(self, name: str) -> bool:
        return name in self._labels

    @property
    def plotted(self) -> dict[str, str]:
        """The whole name behind each shortened label that a chart has used."""
        return dict(self._plotted)

    def _add(self, states: Iterable[str | None]) -> None:
        new = {name: printable(name) for name in states if name is not None and name not in self._labels}
        short = shortened(new.values(), LONGEST_LABEL)
        for name in sorted(new, key=lambda name: (short[new[name]] != name, name)):  # whole names choose first
            label, number = short[new[name]], 1
            while label in self._states:
                number += 1
                label = f"{short[new[name]]} #{number}"
            self._labels[name], self._states[label] = label, name


@contextmanager
def one_naming(states: Iterable[str | None] = ()) -> Iterator[Names]:
    """Gives a state one label in all the charts and the page that are made inside it."""
    names = Names(states)
    token = _PAGE.set(names)
    try:
        yield names
    finally:
        _PAGE.reset(token)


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
