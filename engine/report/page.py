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
from trailchain.engine.report.explorer import Explorer
from trailchain.engine.trails.trails import Trails

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("menu", "combobox", "explorer_paths", "explorer_flow", "explorer_address", "explorer")
MOST_BYTES = 9_700_000  # the explorer only estimates its size, and 10 MB is promised
WITHHELD = "…"
# Words alone: with no quote and no number of its own, it cannot hold a user's id.
_COLUMN_NAMES = re.compile(r"[^\W\d][\w.:]*+(,? ?[^\W\d][\w.:]*+)*+")


def render_page(charts: Mapping[str, Chart], trails: Trails, explorer: Explorer, **values: Any) -> str:
    """The page, within MOST_BYTES. Where very long names swell the rest, the explorer gives up room."""
    scripts = [ASSETS / f"{name}.js" for name in SCRIPTS]
    values |= {"log": log_name(trails), "grid": trails.plan.options.grid}
    page = render_document(ASSETS / "page.html", charts, scripts, explorer=explorer, **values)
    if (excess := len(page.encode()) - MOST_BYTES) > 0 and explorer.states:
        room = max(len(explorer.json().encode()) - excess, 0)
        goals = explorer.goals or explorer.lost_goals
        explorer = Explorer.of(trails, explorer.model, goals, explorer.opening, room)
        page = render_document(ASSETS / "page.html", charts, scripts, explorer=explorer, **values)
    return page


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
