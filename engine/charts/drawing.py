"""Results that draw themselves: as a Plotly figure, in a notebook, and as a page."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from trailchain.engine.base.api import public
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import Inputs, PathLike, check_output, is_page, is_page_with, is_stream, writing
from trailchain.engine.base.results import Result
from trailchain.engine.base.text import listing
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import one_naming, unmarked

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

TEMPLATE = Path(__file__).with_name("assets") / "picture.html"
_is_picture = partial(is_page_with, b'<p class="note">Drawn with trailchain.')
AROUND_CHART = 300  # pixels of a page, for its title, its caption and the margins


class Drawing(Result):
    """A result that has pictures. A notebook shows the main one above its sentences and tables."""

    @property
    @abstractmethod
    def charts(self) -> dict[str, Chart]:
        """Its charts by name, the main one first. Those with nothing to show are left out."""

    def plot(self, name: str | None = None) -> "Figure":
        """The main chart, or another of its `charts`, as a Plotly figure."""
        if not (charts := self.charts):
            raise TrailchainError(self._nothing_drawn())
        if name is not None and name not in list(charts):
            raise TrailchainError(f"There is no chart {name!r}. This result has {listing(charts)}.")
        return charts[name or next(iter(charts))].figure()

    @public
    def save_plot(self, file: PathLike, *, force: bool = False) -> None:
        """Writes all its charts as one page, which needs no network. Only `force` replaces any file but such a page."""
        check_picture(file, getattr(self, "files", ()))
        with one_naming():
            charts = self.charts
            page = _page(charts, self._subject, [*self._setting_of_charts(), *[self._nothing_drawn()] * (not charts)])
        with writing({Path(file): _is_picture}) as [draft]:
            draft.write_text(page, encoding="utf-8")

    _subject: ClassVar[str]  # the page's heading

    def _setting_of_charts(self) -> list[str]:
        """The sentences above the page's charts. They name no user."""
        return []

    def _nothing_drawn(self) -> str:
        """Why there are no charts."""
        return "There is nothing to draw."

    def _ipython_display_(self) -> None:
        """Two outputs, as a notebook shows just one form of each."""
        from IPython.display import display

        if main := next(iter(self.charts.values()), None):
            display(main._repr_mimebundle_() | {"text/plain": unmarked(main.title)}, raw=True)
        display({"text/html": super()._repr_html_(), "text/plain": repr(self)}, raw=True)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """One output, for a front end that does not run IPython."""
        main = next(iter(self.charts.values()), None)
        return (main._repr_mimebundle_() if main else {}) | {"text/html": self._repr_html_(), "text/plain": repr(self)}

    def _repr_html_(self) -> str:
        """For a front end that shows only HTML, and so has no Plotly: the main chart brings its own."""
        from trailchain.engine.charts.document import framed

        with one_naming():
            main = dict(islice(self.charts.items(), 1))
            frames = [
                framed(_page(main), unmarked(chart.title), chart.spec["layout"]["height"] + AROUND_CHART)
                for chart in main.values()
            ]
        return "".join(frames) + super()._repr_html_()


def _page(charts: dict[str, Chart], subject: str = "", sentences: Sequence[str] = ()) -> str:
    from trailchain.engine.charts.document import render_document

    return render_document(TEMPLATE, charts, subject=subject, sentences=list(filter(None, sentences)))


def check_picture(file: PathLike, inputs: Inputs = ()) -> None:
    """Refuses, before the work, a name that `save_plot` would."""
    if not (is_page(file) or is_stream(Path(file))):
        raise TrailchainError(f"A picture is written as a web page, so end the name {file} with .html.")
    check_output(file, _is_picture, inputs)
