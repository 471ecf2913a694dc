"""The report as one HTML file that can reach nothing outside itself."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trailchain.engine.journeys.attribution_result import FEW_CONVERSIONS
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.report.answer import answer
from trailchain.engine.report.charts import Chart, clipped, percent
from trailchain.engine.results import plain
from trailchain.engine.text import plural

ASSETS = Path(__file__).with_name("assets")
# Plotly styles its elements inline. Scripts run only if they are listed by hash.
POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
)


def render_page(sweep: Sweep, charts: Mapping[str, Chart], explorer: Mapping[str, Any], **values: Any) -> str:
    from plotly.offline import get_plotlyjs

    scripts = [get_plotlyjs(), *((ASSETS / name).read_text(encoding="utf-8") for name in ("charts.js", "explorer.js"))]
    jinja = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(percent=percent, plural=plural, clipped=clipped)
    return jinja.get_template("page.html").render(
        values,
        sweep=sweep,
        answer=answer(sweep),
        charts=charts,
        specs=plain({name: chart.spec for name, chart in charts.items()}),
        explorer=explorer,
        few_conversions=FEW_CONVERSIONS,
        scripts=scripts,
        policy=POLICY + " ".join(map(_hash, scripts)),
    )


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
