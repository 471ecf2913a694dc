from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.commands.frame import Logs, MaxOrder
from trailchain.engine.results import Result


def report(
    log: Logs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    goal: Annotated[
        list[str] | None, typer.Option(metavar="STATE", help="Also show what leads to this state. May be repeated.")
    ] = None,
    max_order: MaxOrder = None,
    **reading: Any,
) -> Result:
    """Study a log, and write it up as one HTML page that works offline."""
    return tc.report(log, output, goal=goal, max_order=max_order, **reading)
