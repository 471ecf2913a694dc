"""The report's page, and what it tells of the command that made it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trailchain.engine.base.errors import flag
from trailchain.engine.base.options import OPTIONS
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.document import render_document
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.report.answer import answer
from trailchain.engine.trails.trails import Trails

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("combobox", "explorer_paths", "explorer_flow", "explorer_address", "explorer")
WITHHELD = "…"
# Words alone: with no quote and no number of its own, it cannot hold a user's id.
_COLUMN_NAMES = re.compile(r"[^\W\d][\w.:]*+(,? ?[^\W\d][\w.:]*+)*+")


def render_page(sweep: Sweep, charts: Mapping[str, Chart], **values: Any) -> str:
    scripts = [ASSETS / f"{name}.js" for name in SCRIPTS]
    return render_document(ASSETS / "page.html", charts, scripts, sweep=sweep, answer=answer(sweep), **values)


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
