"""Writes SQL for an engine that is never connected to."""

from typing import Any

from trailchain.engine.backends.templates import render

DIALECTS = ("duckdb", "spark", "postgres")


class Script:
    """Named SELECTs that read as one."""

    def __init__(self, dialect: str, *, indented: bool) -> None:
        self.dialect, self._indented = dialect, indented
        self._selects: dict[str, str] = {}

    def view(self, template: str, /, **values: Any) -> str:
        """Adds a SELECT. Its name starts with an underscore, so that it hides none of the user's tables."""
        name = "_" + template.rpartition("/")[2]
        if name in self._selects:
            name += f"_{len(self._selects)}"
        self._selects[name] = render(template, self.dialect, **values)
        return name

    def sql(self) -> str:
        return render("warehouse/chained", self.dialect, selects=list(self._selects.items()), indented=self._indented)
