"""The command that says what leads to a goal."""

from dataclasses import replace
from typing import Annotated, Unpack

import typer

import trailchain as tc
from trailchain.engine.base.options import Valued
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.commands.frame import Horizon, Logs, option


def attribute(
    log: Logs,
    goal: Annotated[list[str] | None, option("STATE", "What counts as a conversion. May be repeated.")] = None,
    order: Annotated[
        int | None, option("K", "The states that the chain remembers.  [default: the practical order]")
    ] = None,
    after: Annotated[
        list[str] | None, option("STATE", "Also give the chance after these states, repeated oldest first.")
    ] = None,
    lookback: Annotated[
        str | None, option("WINDOW", "Credit only this many steps before a conversion, or this long, such as 30d.")
    ] = None,
    first_only: Annotated[bool, typer.Option("--first-only", help="Count only each trail's first conversion.")] = False,
    pooled_credit: Annotated[
        bool,
        typer.Option(
            "--pooled-credit", help="Share all conversions and value by removal effect, whatever their paths."
        ),
    ] = False,
    horizon: Horizon = None,
    **options: Unpack[Valued],
) -> Drawing:
    """Say what leads to a goal: observed rates, lift, credit and chances."""
    result = tc.attribute(
        log,
        goal,
        order=order,
        lookback=lookback,
        first_only=first_only,
        pooled_credit=pooled_credit,
        horizon=horizon,
        **options,
    )
    return replace(result, asked=result.after(after, mid_trail=True)) if after else result
