from dataclasses import replace
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.commands.frame import Logs
from trailchain.engine.results import Result


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def attribute(
    log: Logs,
    goal: Annotated[list[str] | None, _option("STATE", "What counts as a conversion. May be repeated.")] = None,
    order: Annotated[int | None, _option("K", "The states to remember.  [default: the practical order]")] = None,
    after: Annotated[
        list[str] | None, _option("STATE", "Also give the chance after these states, repeated oldest first.")
    ] = None,
    **reading: Any,
) -> Result:
    """Say what leads to a goal: chances, removal effects and credit."""
    result = tc.attribute(log, goal, order=order, **reading)
    return replace(result, asked=result.after(after, mid_trail=True)) if after else result
