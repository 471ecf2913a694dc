from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.commands.frame import Logs, MaxOrder
from trailchain.engine.results import Result


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def fit(
    log: Logs,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="best, fixed, budget, tree, clone or compress.")] = "best",
    max_order: MaxOrder = None,
    smoothing: Annotated[str, typer.Option(metavar="NAME", help="tuned, or none for raw frequencies.")] = "tuned",
    order: Annotated[int | None, _option("K", "fixed, compress: the length of the contexts.")] = None,
    min_count: Annotated[int | None, _option("C", "fixed: keep transitions seen at least C times.")] = None,
    budget: Annotated[int | None, _option("B", "budget: the most that the states' orders may add up to.")] = None,
    max_contexts: Annotated[int | None, _option("N", "tree: the most contexts, back-off ones included.")] = None,
    gamma: Annotated[float | None, _option("G", "clone: how far a probability may be from its in-path's.")] = None,
    min_visits: Annotated[int | None, _option("V", "clone: only states with more visits are cloned.")] = None,
    distributions: Annotated[int | None, _option("T", "compress: the most distributions.")] = None,
    time_limit: Annotated[float | None, _option("SECONDS", "compress: when to stop looking for a proof.")] = None,
    seed: Annotated[int | None, _option("S", "compress: seeds the search.")] = None,
    **reading: Any,
) -> Result:
    """Fit a model: by default, the best predictor of the next step."""
    model = tc.fit(
        log,
        method=method,
        max_order=max_order,
        smoothing=smoothing,
        order=order,
        min_count=min_count,
        budget=budget,
        max_contexts=max_contexts,
        gamma=gamma,
        min_visits=min_visits,
        distributions=distributions,
        time_limit=time_limit,
        seed=seed,
        **reading,
    )
    if output:
        model.save(output)
    return model
