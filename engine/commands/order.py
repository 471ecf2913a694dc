from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.commands.frame import Logs, MaxOrder
from trailchain.engine.results import Result


def sweep(
    log: Logs,
    max_order: MaxOrder = None,
    holdout: Annotated[bool, typer.Option(help="Also judge each order on held-out users.")] = True,
    **reading: Any,
) -> Result:
    """Fit every order and say how much history decides the next step."""
    return tc.sweep(log, max_order=max_order, holdout=holdout, **reading)
