from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.commands.frame import Logs, MaxOrder
from trailchain.engine.results import Result

CountsFile = Annotated[
    Path, typer.Option("--output", "-o", metavar="COUNTS", help="The file to write.", show_default=False)
]


def count(log: Logs, output: CountsFile, max_order: MaxOrder = None, **reading: Any) -> Result:
    """Count a log once and save the counts, which then stand for it."""
    return _saved(tc.count(log, max_order=max_order, **reading), output)


def merge(
    counts: Annotated[list[str], typer.Argument(metavar="COUNTS...", help="Saved counts: files, globs or a folder.")],
    output: CountsFile,
    map: Annotated[str | None, typer.Option("--map", metavar="FILE", help="Group the states of the sum.")] = None,
    top_states: Annotated[int | None, typer.Option(metavar="N", help="Keep the sum's N commonest states.")] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="overlap, for counts of different users, or an option that may differ."),
    ] = None,
    memory_limit: Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 2GB.")] = None,
) -> Result:
    """Add saved counts up, such as those of several days."""
    total = tc.merge(counts, allow=allow or (), map=map, top_states=top_states, memory_limit=memory_limit)
    return _saved(total, output)


def _saved(counts: "tc.Counts", output: Path) -> Result:
    from trailchain.engine.counts.summary import SavedCounts

    counts.save(output)
    return SavedCounts.of(counts, output)
