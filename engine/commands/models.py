"""The commands that fit a model and use one."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import note, warn
from trailchain.engine.base.results import Result
from trailchain.engine.base.text import listing
from trailchain.engine.commands.frame import Logs, MaxOrder

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit -o` wrote.", show_default=False)]


def _open(file: Path) -> "tc.Model":
    from trailchain.engine.models.model import open_model

    return open_model(file)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def fit(
    log: Logs,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="best, fixed, budget, tree, clone or compress.")] = "best",
    max_order: MaxOrder = None,
    smoothing: Annotated[str, typer.Option(metavar="NAME", help="tuned, or none for raw frequencies.")] = "tuned",
    order: Annotated[int | None, _option("K", "fixed, clone, compress: the length of the contexts.")] = None,
    min_count: Annotated[int | None, _option("C", "fixed: keep transitions seen at least C times.")] = None,
    budget: Annotated[int | None, _option("B", "budget: the most that the states' orders may add up to.")] = None,
    max_contexts: Annotated[int | None, _option("N", "tree: the most contexts, back-off ones included.")] = None,
    min_gain: Annotated[float | None, _option("G", "tree: the log-likelihood that a context must gain.")] = None,
    min_support: Annotated[int | None, _option("N", "tree: the steps that a context must have.")] = None,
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
        min_gain=min_gain,
        min_support=min_support,
        gamma=gamma,
        min_visits=min_visits,
        distributions=distributions,
        time_limit=time_limit,
        seed=seed,
        **reading,
    )
    if output:
        model.save(output)
    note(f"Saved the model in {output}" if output else "The model is not saved. Add -o FILE to keep it.")
    return model


def predict(
    model: ModelFile,
    states: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STATE...]", help="The trail so far, oldest first.", show_default=False),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many states to list.")] = 5,
    mid_trail: Annotated[bool, typer.Option("--mid-trail", help="What came before these states is unknown.")] = False,
) -> Result:
    """List the likeliest next states of a trail."""
    return _open(model).predict(states or [], top=top, mid_trail=mid_trail)


def score(
    model: ModelFile,
    log: Logs,
    per_trail: Annotated[
        bool, typer.Option("--per-trail", help="List each trail's surprise, strangest first.")
    ] = False,
    **reading: Any,
) -> Result:
    """Measure a model's loss and accuracy on a log, prepared as its training log was."""
    from trailchain.engine.models.score import score_file

    return score_file(model, log, per_trail, reading)


def simulate(
    model: ModelFile,
    trails: Annotated[int, typer.Option(metavar="N", help="How many trails to draw.")] = 1000,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed draws the same log.")] = 0,
    max_length: Annotated[int, typer.Option(metavar="N", help="Cut a trail at this many events.")] = 100_000,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", "--table", metavar="FILE", help="Write the log: .csv or .parquet.")
    ] = None,
    in_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> str:
    """Draw a synthetic log from a model. Piped or redirected, it comes as CSV."""
    from trailchain.engine.backends.table_files import write_table

    simulation = _open(model).simulate(trails, seed=seed, max_length=max_length)
    if output:
        write_table(simulation.to_table(), output)
    as_csv = output.suffix.lower() == ".csv" if output else not (in_json or sys.stdout.isatty())
    if as_csv and (escaped := [label for label in simulation.labels if label and label[0] in "=+-@\t\r"]):
        warn(
            f"CSV puts an apostrophe before {listing(escaped, 3)}, which a spreadsheet would take for a formula. "
            "To read this log back with the same states, give -o a .parquet file."
        )
    if in_json:
        return json.dumps(simulation.to_dict())
    if output or sys.stdout.isatty():
        return simulation.summary() if output else repr(simulation)
    with tempfile.TemporaryDirectory(prefix="trailchain-") as folder:
        write_table(simulation.to_table(), log := Path(folder, "log.csv"))
        return log.read_bytes().decode().removesuffix("\n")


def states(model: ModelFile) -> Result:
    """Describe each state: visits, exits, gain from memory and PageRank."""
    return _open(model).states()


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
