"""A chart is defined once: its finding, its Plotly description and its numbers."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from trailchain.engine.base.results import Result, Table, plain
from trailchain.engine.base.text import width_of
from trailchain.engine.charts.names import END_ISOLATE, ISOLATE, literal, unmarked
from trailchain.engine.charts.specs import FONT, Spec

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Plotly does not wrap text. These many characters fit its default width of 700 pixels.
TITLE_LINE, CAPTION_LINE = 76, 108
_MARKED = re.compile(f"{ISOLATE}.*?{END_ISOLATE}")


@dataclass(frozen=True, repr=False)
class Chart(Result):
    """One figure: `title` states the finding, `caption` how to read it, and `spec` is Plotly's data and layout."""

    title: str
    caption: str
    table: Table
    spec: Spec
    headings: Mapping[str, str] = field(default_factory=dict, repr=False)  # the chart's own words for `table`'s columns

    def figure(self) -> "Figure":
        """A Plotly figure, to show, restyle or export."""
        from plotly.graph_objects import Figure

        return Figure(self._titled()).update_layout(template="none")

    def numbers(self) -> Table:
        """The table as people see it, under the words of the legend."""
        shown = {
            name: self.headings.get(name, name.capitalize() if name.isidentifier() else name)
            for name in self.table.formats or self.table.columns
        }
        columns = {heading: self.table.columns[name] for name, heading in shown.items()}
        formats = {heading: self.table.formats.get(name, "") for name, heading in shown.items()}
        return replace(self.table, title="", columns=columns, formats=formats)

    def parts(self) -> list[str | Table]:
        return [unmarked(self.title), unmarked(self.caption), self.numbers()]

    def tables(self) -> dict[str, Table]:
        return {self.table.name: self.table}

    def to_dict(self) -> dict[str, Any]:
        return {"title": unmarked(self.title), "caption": unmarked(self.caption), "table": self.table.records()}

    def _titled(self) -> Spec:
        """The spec with its title above and its caption below, for a figure that stands alone."""
        layout = self.spec["layout"]
        title, caption = wrapped(self.title, TITLE_LINE), wrapped(self.caption, CAPTION_LINE)
        above, below = 22 * len(title) + 16 + 26 * layout.get("showlegend", True), 16 * len(caption) + 8
        axis = 48 * layout.get("xaxis", {}).get("visible", True)
        note = {"xref": "paper", "yref": "paper", "x": 0, "y": 0, "xanchor": "left", "yanchor": "top", "align": "left"}
        note |= {"text": _markup(caption), "yshift": -axis - 4, "showarrow": False, "font": FONT | {"size": 12}}
        heading = {"text": _markup(title), "xref": "paper", "x": 0, "y": 1, "yanchor": "top", "font": {"size": 16}}
        settings = {
            "title": heading | {"pad": {"t": 10 if len(title) == 1 else 24}},
            "annotations": [*layout.get("annotations", ()), note],
            "margin": layout["margin"] | {"t": above, "b": axis + below},
            "height": layout["height"] + above + below,
        }
        return dict(plain(self.spec | {"layout": layout | settings}))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """The figure, also in the form that Plotly chooses for this notebook, and else its table."""
        own = {"application/vnd.plotly.v1+json": self._titled(), "text/html": self._repr_html_()}
        return own | dict(self.figure()._repr_mimebundle_())


def present(**charts: Chart | None) -> dict[str, Chart]:
    """The charts that have something to show."""
    return {name: chart for name, chart in charts.items() if chart is not None}


def cut_note(shown: int, total: int, which: str) -> str:
    """The sentence that a caption ends with if its chart leaves rows out."""
    return f" It shows {shown:,} of {total:,}: {which}." if shown < total else ""


def _markup(lines: list[str]) -> str:
    return "<br>".join(map(literal, lines))


def wrapped(text: str, width: int) -> list[str]:
    """Lines of about this many columns. A right-to-left name stays on one, between its marks."""
    text = _MARKED.sub(lambda name: name[0].replace(" ", "\u00a0"), text)
    return textwrap.wrap(text, width * len(text) // (width_of(text) or 1) or width, break_on_hyphens=False)
