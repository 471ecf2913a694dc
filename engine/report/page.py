"""The report as one HTML file that can reach nothing outside itself."""

import base64
import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trailchain.engine.base.errors import flag
from trailchain.engine.base.options import OPTIONS
from trailchain.engine.base.results import plain
from trailchain.engine.base.text import percent, plural
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.report.answer import answer
from trailchain.engine.report.charts import Chart, clipped
from trailchain.engine.trails.trails import Trails

ASSETS = Path(__file__).with_name("assets")
# Plotly styles its elements inline. Scripts run only if they are listed by hash.
POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
)
WITHHELD = "…"
# Words alone: with no quote and no number of its own, it cannot hold a user's id.
_COLUMN_NAMES = re.compile(r"[^\W\d][\w.:]*+(,? ?[^\W\d][\w.:]*+)*+")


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
        scripts=scripts,
        policy=POLICY + " ".join(map(_hash, scripts)),
    )


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def command(trails: Trails, options: Mapping[str, Any]) -> str:
    """The command that makes this report again, less the filters and expressions that could name a user."""
    words = ["trailchain", "report", shlex.quote(log_name(trails))]
    for name, given in options.items():
        for value in given if isinstance(given, tuple | list) else [given]:
            if value is not None:
                words += [flag(name)] if value is True else [flag(name), _shown(name, str(value))]
    return " ".join(words)


def _shown(name: str, value: str) -> str:
    kind = OPTIONS[name].metavar if name in OPTIONS else None
    if kind == "SQL" or (kind in ("COLUMN", "COLUMNS") and not _COLUMN_NAMES.fullmatch(value)):
        return WITHHELD
    return shlex.quote(Path(value).name if kind == "FILE" else value)


def log_name(trails: Trails) -> str:
    """What to call the log. A file's name may be a user's if there are several, or if it is read as a column."""
    files: Sequence[Path] = trails.files
    if not files:
        return "LOG"
    if len(files) == 1 and not any(
        "file" in str(role).lower() for role in (trails.plan.options.user, trails.plan.options.session)
    ):
        return files[0].name
    suffixes = {file.suffix for file in files}
    return "*" + (suffixes.pop() if len(suffixes) == 1 and files[0].suffix[1:].isalpha() else "")
