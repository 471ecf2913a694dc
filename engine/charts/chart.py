"""A chart is defined once: its finding, its Plotly description and its numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trailchain.engine.base.results import Result, Table, plain
from trailchain.engine.charts.names import literal
from trailchain.engine.charts.specs import Spec

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True, repr=False)
class Chart(Result):
    """One figure: `title` states the finding, `caption` how to read it, and `spec` is Plotly's data and layout."""

    title: str
    caption: str
    table: Table
    spec: Spec

    def figure(self) -> "Figure":
        """A Plotly figure, to show, restyle or export."""
        from plotly.graph_objects import Figure

        return Figure(self._titled()).update_layout(template="none")

    def parts(self) -> list[str | Table]:
        return [self.title, self.caption, self.table]

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, "caption": self.caption, "table": self.table.records()}

    def _titled(self) -> Spec:
        layout = self.spec["layout"]
        title = {"text": literal(self.title, 200), "x": 0.01, "y": 0.99, "yanchor": "top", "font": {"size": 16}}
        room = {"margin": layout["margin"] | {"t": 72}, "height": layout["height"] + 60}
        return dict(plain(self.spec | {"layout": layout | room | {"title": title}}))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """The figure, and its table for a notebook that cannot draw Plotly."""
        return {"application/vnd.plotly.v1+json": self._titled(), "text/html": self._repr_html_()}
