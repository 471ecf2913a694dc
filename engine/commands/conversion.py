"""The command that says what leads to a goal."""

from dataclasses import replace
from typing import Annotated, Unpack

import trailchain as tc
from trailchain.engine.base.options import Valued
from trailchain.engine.base.results import Result
from trailchain.engine.commands.frame import Logs, option


def attribute(
    log: Logs,
    goal: Annotated[list[str] | None, option("STATE", "What counts as a conversion. May be repeated.")] = None,
    order: Annotated[int | None, option("K", "The states to remember.  [default: the practical order]")] = None,
    after: Annotated[
        list[str] | None, option("STATE", "Also give the chance after these states, repeated oldest first.")
    ] = None,
    **options: Unpack[Valued],
) -> Result:
    """Say what leads to a goal: chances, removal effects and credit."""
    result = tc.attribute(log, goal, order=order, **options)
    return replace(result, asked=result.after(after, mid_trail=True)) if after else result
