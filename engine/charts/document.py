"""Charts as one HTML file that can reach nothing outside itself."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trailchain.engine.base.results import plain
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import clipped

ASSETS = Path(__file__).with_name("assets")
# Plotly styles its elements inline. Scripts run only if they are listed by hash.
POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
)


def render_document(template: Path, charts: Mapping[str, Chart], scripts: Sequence[Path] = (), **values: Any) -> str:
    """Fills a template that extends `document.html`. Its `scripts` run after the charts are drawn."""
    from plotly.offline import get_plotlyjs

    sources = [get_plotlyjs(), *(file.read_text(encoding="utf-8") for file in (ASSETS / "charts.js", *scripts))]
    jinja = Environment(
        loader=FileSystemLoader([template.parent, ASSETS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(percent=percent, plural=plural, clipped=clipped)
    return jinja.get_template(template.name).render(
        values,
        charts=charts,
        specs=plain({name: chart.spec for name, chart in charts.items()}),
        scripts=sources,
        policy=POLICY + " ".join(map(_hash, sources)),
    )


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
