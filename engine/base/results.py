"""What every analysis returns: one JSON document, a few sentences and some tables."""

import html
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.layout import PIPE_WIDTH, fitted, terminal_width
from trailchain.engine.base.text import END, listing, path_text, printable, state_name

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 40


@dataclass(frozen=True)
class Table:
    """Columns under their JSON names. A cell is a number, text, None, or a list of states.

    `formats` holds a format spec for each column that people see; the others appear only in files and frames.
    `reset` is how a None in a text column, the reset state, is shown.
    """

    title: str
    columns: Mapping[str, Any]
    formats: Mapping[str, str] = field(default_factory=dict)
    reset: str = END
    name: str = "summary"  # by which a result gives it, which is its key in the JSON where it has one
    exact: Mapping[str, str] = field(default_factory=dict)  # the SQL type of columns that a float would round

    @classmethod
    def of(cls, title: str, records: Sequence[Any], formats: Mapping[str, str], name: str = "summary") -> "Table":
        """A table with a row for each dataclass instance."""
        names = [column.name for column in fields(records[0])] if records else list(formats)
        return cls(title, {key: [getattr(record, key) for record in records] for key in names}, formats, name=name)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def records(self) -> list[dict[str, Any]]:
        """A dict for each row, in JSON's types."""
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*plain(self.columns).values(), strict=True)]

    def to_pandas(self) -> "pd.DataFrame":
        """Every row and column, as a frame."""
        import pandas as pd

        return pd.DataFrame(dict(self.columns))

    def cells(self, limit: int = SHOWN_ROWS) -> list[list[str]]:
        """The header and the first rows as people read them."""
        formats = self.formats or dict.fromkeys(self.columns, "")
        columns = [
            [name.replace("_", " "), *(self._cell(value, spec) for value in plain(self.columns[name][:limit]))]
            for name, spec in formats.items()
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def _cell(self, value: Any, spec: str) -> str:
        if isinstance(value, list):
            return printable(path_text(value))
        if spec:
            return "-" if value is None else printable(format(value, spec))
        return printable(str(state_name(value, self.reset)))

    def _rest(self) -> str:
        return f"… and {len(self) - SHOWN_ROWS:,} more rows" if len(self) > SHOWN_ROWS else ""

    def __str__(self) -> str:
        """Fitted to the terminal. A pipe or a file gets every name whole."""
        numeric = [bool(spec) for spec in self.formats.values()] or [False] * len(self.columns)
        width = terminal_width()
        title = textwrap.fill(printable(self.title), width or PIPE_WIDTH, break_on_hyphens=False)
        table = fitted(self.cells(), numeric, width or PIPE_WIDTH, shorten=width is not None)
        return "\n".join(filter(None, [title, table, self._rest()]))

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in ((("td" if number else "th"), row) for number, row in enumerate(self.cells()))
        )
        return f"<table><caption>{html.escape(self.title)}</caption>{rows}</table>{self._rest()}"


class Result(ABC):
    """What an analysis found. It prints as sentences and tables, in a terminal or a notebook, and can be pickled."""

    # Subclasses are frozen dataclasses, declared with `repr=False`.

    @abstractmethod
    def parts(self) -> list[str | Table]:
        """Paragraphs and tables in reading order. The first table is the main one."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return {name: plain(value) for name, value in _shown_fields(self).items()}

    def tables(self) -> dict[str, Table]:
        """Its tables by name, the main one first. A result with none gives its figures as one row, `summary`."""
        if tables := {part.name: part for part in self.parts() if isinstance(part, Table)}:
            return tables
        figures = {name: [value] for name, value in self.to_dict().items() if not isinstance(value, dict | list)}
        return {"summary": Table("", figures)}

    def main_table(self) -> Table:
        return next(iter(self.tables().values()))

    def to_pandas(self, table: str | int = 0) -> "pd.DataFrame":
        """One of its `tables`, by name or by place, as a frame."""
        tables = self.tables()
        try:
            return (tables[table] if isinstance(table, str) else list(tables.values())[table]).to_pandas()
        except LookupError:
            raise TrailchainError(f"There is no table {table!r}. This result has {listing(tables)}.") from None

    def __repr__(self) -> str:
        return "\n\n".join(str(part) if isinstance(part, Table) else printable(part) for part in self.parts())

    def _repr_html_(self) -> str:
        return "".join(
            part._repr_html_() if isinstance(part, Table) else f"<p>{html.escape(part)}</p>" for part in self.parts()
        )


def plain(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinities become None; dataclass fields with `repr=False` are left out."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Decimal):  # text, where a float would lose digits
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    if isinstance(value, Table):
        return value.records()
    if isinstance(value, Result):
        return value.to_dict()
    if is_dataclass(value):
        return plain(_shown_fields(value))
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | int | float | None) else str(key): plain(v) for key, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _shown_fields(record: Any) -> dict[str, Any]:
    return {item.name: getattr(record, item.name) for item in fields(record) if item.repr}
