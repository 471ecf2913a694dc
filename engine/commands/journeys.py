"""The commands that count what users really did."""

from typing import Annotated, Unpack

import typer

import trailchain as tc
from trailchain.engine.base.options import Reading
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.commands.frame import Horizon, Logs, option


def paths(
    log: Logs,
    start: Annotated[
        list[str] | None, option("STATE", "Paths from this state, or '(start)'. May be repeated.", "--from")
    ] = None,
    end: Annotated[list[str] | None, option("STATE", "Paths to this state. May be repeated.", "--to")] = None,
    exits: Annotated[bool, option(None, "Paths to the end of a trail.", "--exits")] = False,
    length: Annotated[
        int | None, option("N", "States in a path, the anchor included.  [default: 3; up to 8 between two states]")
    ] = None,
    top: Annotated[int, typer.Option(metavar="M", help="How many paths to list.")] = 10,
    by: Annotated[str | None, option("COLUMN", "Set the groups of this column or expression side by side.")] = None,
    **options: Unpack[Reading],
) -> Drawing:
    """List the paths that were really taken. --drop-self-loops collapses repeats."""
    return tc.paths(log, start=start, end=end, exits=exits, length=length, top=top, by=by, **options)


def funnel(
    log: Logs,
    step: Annotated[
        list[str] | None, option("STATE", "A state, several as 'a|b', or '(start)'. Repeat in order.")
    ] = None,
    within: Annotated[str | None, option("DURATION", "The time allowed from the first step, such as 1h.")] = None,
    by: Annotated[str | None, option("COLUMN", "Compare the groups that this column or expression gives.")] = None,
    baseline: Annotated[str | None, option("GROUP", "The group to compare with.  [default: the first]")] = None,
    horizon: Horizon = None,
    examine: Annotated[
        int | None,
        option("N", "Trails to examine for histories at each step.  [default: all, or 10,000 past 2 million rows]"),
    ] = None,
    false_discovery_rate: Annotated[float, typer.Option(metavar="Q", help="The share of false alarms allowed.")] = 0.05,
    **options: Unpack[Reading],
) -> Drawing:
    """Say who gets how far through a series of steps, how fast, and what those who stop did."""
    return tc.funnel(
        log,
        step or [],
        within=within,
        by=by,
        baseline=baseline,
        horizon=horizon,
        examine=examine,
        false_discovery_rate=false_discovery_rate,
        **options,
    )
