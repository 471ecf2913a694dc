from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.errors import TrailchainError
from trailchain.engine.results import Result


def mine(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that fit saved.", show_default=False)],
    trail: Annotated[
        list[str] | None, typer.Argument(metavar="[STATE]...", help="One trail, to get its probability.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="M", help="How many trails to list.  [default: 20]")] = None,
    cut_point: Annotated[
        float | None, typer.Option(metavar="P", help="List the maximal trails with a probability above P.")
    ] = None,
    shortest: Annotated[int | None, typer.Option(metavar="N", help="The fewest states.  [default: 2]")] = None,
    longest: Annotated[int | None, typer.Option(metavar="N", help="The most states.  [default: 10]")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="STATE", help="The first state.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="STATE", help="The last state.")] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Whole trails, from arrival to leaving.")] = False,
    log: Annotated[
        list[str] | None, typer.Option("--log", metavar="LOG", help="Compare with this log's commonest n-grams.")
    ] = None,
    **reading: Any,
) -> Result:
    """List a model's likeliest trails, or give one trail's probability."""
    from trailchain.engine.models.model import open_model

    search = {"top": top, "cut_point": cut_point, "shortest": shortest, "longest": longest, "start": start, "end": end}
    given: dict[str, Any] = {
        name: value for name, value in (search | reading).items() if value is not None and value is not False
    }
    loaded = open_model(model)
    if not trail:
        return tc.mine(loaded, whole=whole, log=log or None, **given)
    if given or log:
        raise TrailchainError("A given trail takes no option but --whole. To search, leave its states out.")
    return tc.trail_probability(loaded, trail, whole=whole)
