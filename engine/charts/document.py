"""Charts as one HTML file that can reach nothing outside itself."""

import base64
import hashlib
import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trailchain.engine.base.results import plain
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.markup import StateMarkup
from trailchain.engine.charts.names import Names, clipped, unmarked

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = [ASSETS / name for name in ("names.js", "tables.js", "charts.js")]
# Plotly styles its elements inline. Scripts run only if they are listed by hash.
POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
)


def render_document(template: Path, charts: Mapping[str, Chart], scripts: Sequence[Path] = (), **values: Any) -> str:
    """Fills a template that extends `document.html`. Its `scripts` run after the charts are drawn.

    Call it inside the `one_naming` in which the charts were made, so that it knows their states' whole names.
    """
    from plotly.offline import get_plotlyjs

    sources = [get_plotlyjs(), *(file.read_text(encoding="utf-8") for file in (*SCRIPTS, *scripts))]
    jinja = Environment(
        loader=FileSystemLoader([template.parent, ASSETS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = Names()
    markup = StateMarkup(names)
    jinja.filters.update(percent=percent, plural=plural, clipped=clipped, unmarked=unmarked)
    jinja.filters.update(name=markup.name, prose=markup.prose, rows=markup.rows)
    return jinja.get_template(template.name).render(
        values,
        charts=charts,
        specs=plain({name: chart.spec for name, chart in charts.items()}),
        whole_names=names.plotted,
        scripts=sources,
        policy=POLICY + " ".join(map(_hash, sources)),
    )


def framed(page: str, title: str, height: int) -> str:
    """A page inside a notebook's, so that its style and scripts keep to themselves."""
    settings = (
        f'title="{html.escape(title)}" sandbox="allow-scripts" style="width: 100%; height: {height}px; border: 0"'
    )
    return f'<iframe {settings} srcdoc="{html.escape(page)}"></iframe>'


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
