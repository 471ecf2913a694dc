"""The commands that say how groups of users differ."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

import trailchain as tc
from trailchain.engine.base.options import Reading, Tagged
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.commands.frame import Horizon, Logs, MaxOrder, option


def compare(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A file, glob or folder, or saved counts.")],
    other: Annotated[str | None, typer.Argument(metavar="[LOG]", help="A second one.", show_default=False)] = None,
    by: Annotated[str | None, option("COLUMN", "Compare the groups that this column or expression gives.")] = None,
    split: Annotated[str | None, option("TIME", "Compare the trails from this time on with those before.")] = None,
    order: Annotated[int | None, option("K", "The longest history to test.  [default: 2]")] = None,
    false_discovery_rate: Annotated[float, typer.Option(metavar="Q", help="The share of false alarms allowed.")] = 0.05,
    allow: Annotated[list[str] | None, option("NAME", "A column option that may differ between the two.")] = None,
    horizon: Horizon = None,
    **options: Unpack[Tagged],
) -> Drawing:
    """Say where behaviour differs between two logs, two periods or the groups of a column."""
    rate = false_discovery_rate
    return tc.compare(
        log,
        other,
        by=by,
        split=split,
        order=order,
        false_discovery_rate=rate,
        allow=allow or (),
        horizon=horizon,
        **options,
    )


def segment(
    log: Logs,
    output: Annotated[
        Path | None,
        option("FILE", "Write each user's segment: .csv or .parquet. With .html, the picture.", "--output", "-o"),
    ] = None,
    segments: Annotated[int | None, option("N", "Use exactly this many segments.")] = None,
    max_segments: Annotated[int | None, option("N", "The most segments to try.  [default: 8]")] = None,
    max_order: MaxOrder = None,
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the search and the choice of held-out users.")] = 0,
    **options: Unpack[Reading],
) -> Drawing:
    """Find kinds of user, and say how much of the memory is only users differing."""
    from trailchain.engine.backends.table_files import check_table

    if output:
        check_table(output, "segment")
    result = tc.segment(log, segments=segments, max_segments=max_segments, max_order=max_order, seed=seed, **options)
    if output:
        result.save_users(output)
    return result
