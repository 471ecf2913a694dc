from pathlib import Path
from typing import Annotated, Any

import typer

import trailchain as tc
from trailchain.engine.base.files import refuse_table_name
from trailchain.engine.base.results import Result
from trailchain.engine.commands.frame import Logs, MaxOrder

CountsFile = Annotated[
    Path, typer.Option("--output", "-o", metavar="COUNTS", help="The file to write.", show_default=False)
]
Dialect = Annotated[str, typer.Option(metavar="NAME", help="duckdb, spark or postgres.")]
EventTable = Annotated[str, typer.Option(metavar="NAME", help="The table of events, such as analytics.events.")]
Prefix = Annotated[str, typer.Option(metavar="TEXT", help="Begins the name of each table that the SQL replaces.")]


def count(
    log: Logs,
    output: CountsFile,
    max_order: MaxOrder = None,
    from_counts: Annotated[
        bool, typer.Option("--from-counts", help="LOG is the count table of compiled SQL, as Parquet or CSV.")
    ] = False,
    **reading: Any,
) -> Result:
    """Count a log once and save the counts, which then stand for it."""
    refuse_table_name(output, ".duckdb")  # before the work
    return _saved(tc.count(log, max_order=max_order, from_counts=from_counts, **reading), output)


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


def sql(
    file: Annotated[list[str], typer.Argument(metavar="FILE...", help="Saved counts, a saved model or a log.")],
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. `show tables` lists the views.")],
    max_order: MaxOrder = None,
    **reading: Any,
) -> Result:
    """Query states, transitions, contexts, next_states(history) and, for a log, trails."""
    return tc.sql(file, query, max_order=max_order, **reading)


def compile(
    dialect: Dialect = "duckdb",
    table: EventTable = "events",
    prefix: Prefix = "trailchain_",
    max_order: Annotated[int, typer.Option(metavar="K", help="The longest history to count.")] = 5,
    fold_by: Annotated[
        str | None, typer.Option(metavar="user|trail", help="Use trail for a log of few users.  [default: user]")
    ] = None,
    dbt: Annotated[Path | None, typer.Option(metavar="DIR", help="Write dbt models and tests in this folder.")] = None,
    **reading: Any,
) -> str:
    """Print the SQL that makes trails, counts, transitions and the sweep inside a warehouse."""
    script = tc.compile(dialect, table=table, prefix=prefix, max_order=max_order, fold_by=fold_by, dbt=dbt, **reading)
    return script if dbt is None else f"Wrote the models and their tests in {dbt}. Run `dbt build` there."


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write in.")],
    dialect: Dialect = "duckdb",
    table: EventTable = "events",
    prefix: Prefix = "trailchain_model_",
    top: Annotated[int, typer.Option(metavar="N", help="Predictions for each trail.")] = 5,
    **reading: Any,
) -> str:
    """Write a model as plain tables, with SQL that scores and predicts inside a warehouse."""
    files = tc.export(model, folder, dialect, table=table, prefix=prefix, top=top, **reading)
    return f"Wrote {len(files)} files in {folder}. Run load.sql once, then score.sql or predict.sql."


def _saved(counts: "tc.Counts", output: Path) -> Result:
    from trailchain.engine.counts.summary import SavedCounts

    counts.save(output)
    return SavedCounts.of(counts, output)
