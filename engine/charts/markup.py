"""States in HTML: each is isolated from its sentence, and a shortened one carries its whole name."""

import ast
import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup, escape

from trailchain.engine.base.results import Table, plain
from trailchain.engine.base.text import END, START, printable, state_name
from trailchain.engine.charts.names import END_ISOLATE, ISOLATE, Names, clipped, is_right_to_left, unmarked

LONGEST_WHOLE = 1000
# A name as `Names.quoted` writes it, or as Python's repr does in the sentences of results.
_QUOTED = re.compile(rf"""“({ISOLATE}.*?{END_ISOLATE}|[^“”]*)”|(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


class StateMarkup:
    """The filters by which templates show states."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def name(self, state: str) -> Markup:
        short = self._names.short(state)
        if short == printable(state):
            return Markup("<bdi>{}</bdi>").format(short)
        return Markup('<bdi tabindex="0" data-whole="{}">{}</bdi>').format(clipped(state, LONGEST_WHOLE), short)

    def prose(self, text: str) -> Markup:
        """A title or some sentences, with the states that they quote."""
        return Markup().join(self._pieces(text))

    def rows(self, table: Table, most: int) -> Iterator[list[Markup]]:
        """The first rows of a table, as `Table.cells` has them but for the states."""
        formats = table.formats or dict.fromkeys(table.columns, "")
        columns = [plain(table.columns[name][:most]) for name in formats]
        for values, texts in zip(zip(*columns, strict=True), table.cells(most)[1:], strict=True):
            yield [self._cell(value, text) for value, text in zip(values, texts, strict=True)]

    def _cell(self, value: object, text: str) -> Markup:
        if isinstance(value, list):
            return self._path(value)
        if isinstance(value, str) and printable(value) == text and (value in self._names or is_right_to_left(text)):
            return self.name(value)
        return escape(clipped(text, LONGEST_WHOLE))

    def _path(self, states: Sequence[str | None]) -> Markup:
        shown = (state_name(state, END if any(states[:place]) else START) for place, state in enumerate(states))
        return Markup(" › ").join(self.name(t) if t == s else t for s, t in zip(states, shown, strict=True))

    def _pieces(self, text: str) -> Iterator[str]:
        done = 0
        for match in _QUOTED.finditer(text):
            state = self._names.state_of(unmarked(match[1])) if match[2] is None else _unquoted(match[2])
            if state is not None and (state in self._names or is_right_to_left(state)):
                yield from (printable(unmarked(text[done : match.start()])), "“", self.name(state), "”")
                done = match.end()
        yield printable(unmarked(text[done:]))


def _unquoted(quoted: str) -> str | None:
    try:
        return str(ast.literal_eval(quoted))
    except (SyntaxError, ValueError):
        return None
