"""The commands that say how much history matters."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

import trailchain as tc
from trailchain.engine.base.options import Reading, Valued
from trailchain.engine.base.results import Result
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.commands.frame import Logs, MaxOrder, option


def report(
    log: Logs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    goal: Annotated[list[str] | None, option("STATE", "Also show what leads to this state. May be repeated.")] = None,
    step: Annotated[list[str] | None, option("STATE", "Also show a funnel of these steps. Repeat in order.")] = None,
    within: Annotated[str | None, option("DURATION", "The time allowed from the first --step, such as 1h.")] = None,
    max_order: MaxOrder = None,
    **options: Unpack[Valued],
) -> Result:
    """Study a log, and write it up as one HTML page that works offline."""
    return tc.report(log, output, goal=goal, steps=step or None, within=within, max_order=max_order, **options)


def sweep(
    log: Logs,
    max_order: MaxOrder = None,
    holdout: Annotated[bool, typer.Option(help="Also judge each order on held-out users.")] = True,
    given: Annotated[
        list[str] | None, option("COLUMN", "Test whether this column, or dwell, adds to history. May be repeated.")
    ] = None,
    **options: Unpack[Reading],
) -> Drawing:
    """Fit every order and say how much history decides the next step, and why."""
    return tc.sweep(log, max_order=max_order, holdout=holdout, given=given, **options)
