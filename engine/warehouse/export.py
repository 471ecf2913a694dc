"""A fitted model as plain tables, with queries that score and predict inside a warehouse."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trailchain.engine.backends.container import open_file
from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.table_files import write_relation
from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, made_folder, writing
from trailchain.engine.base.ranges import check_whole
from trailchain.engine.logs.options import SHAPING, ReadOptions
from trailchain.engine.models.model import Model, load_model
from trailchain.engine.models.model_file import COLUMNS, sql_shape, table_queries
from trailchain.engine.trails.account import Preparation
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.warehouse.compile import Target, add_trails, with_columns
from trailchain.engine.warehouse.pipeline import Chain

# The table of the model's file that each one comes from, and the columns that the queries need.
TABLES = {
    "states": ("state_table", ("id", "label")),
    "contexts": ("context_table", ("id", "parent", "state", "distribution")),
    "distributions": ("distribution_table", ("id", "parent", "backoff")),
    "transitions": ("transition_table", ("distribution", "next", "n", "probability")),
}
HEADINGS = {
    "load.sql": "Makes the model's tables. The Parquet files hold the same rows, for loading in bulk.",
    "score.sql": "Each trail's steps and its surprise in bits, which is null if the model rules the trail out.",
    "predict.sql": "The likeliest next states after each trail. A null state is the end of the trail.",
}


def export(
    model: Model | PathLike,
    folder: PathLike,
    dialect: str = "duckdb",
    *,
    table: str = "events",
    prefix: str = "trailchain_model_",
    top: int = 5,
    **options: Any,
) -> list[Path]:
    """Writes load.sql, score.sql, predict.sql and the model's tables as Parquet, and returns their paths.

    The queries prepare the events in `table` as the model's own log was prepared. `options` name its columns.
    """
    check_whole("top", top, 1)
    inputs = list(model.files) if isinstance(model, Model) else [Path(model)]
    model = model if isinstance(model, Model) else load_model(open_file(model, "model"))
    target, reading = Target(dialect, table, prefix), _prepared_like(model.arrays.preparation, ReadOptions.of(options))

    db = Database()
    queries = table_queries(db, model.arrays)
    selects = {name: f"select {', '.join(columns)} from ({queries[own]})" for name, (own, columns) in TABLES.items()}
    selects |= _aliases(db, model.arrays.preparation)
    names = {name: target.made(name) for name in selects}
    loads = [
        render("warehouse/model_table", dialect, table=names[name], columns=_columns(name), rows=db.execute(select))
        for name, select in selects.items()
    ]
    texts = {"load.sql": "\n\n".join(loads)} | _queries(model, target, names, reading, top)

    root = made_folder(folder)
    tables = {root / f"{prefix.rpartition('.')[2]}{name}.parquet": select for name, select in selects.items()}
    for file, select in tables.items():
        write_relation(db, f"({select})", file, inputs)
    for name, text in texts.items():
        with writing(root / name, inputs) as draft:
            draft.write_text(f"-- {HEADINGS[name]}\n{text}\n", encoding="utf-8", newline="")
    return [*(root / name for name in texts), *tables]


def _prepared_like(preparation: Preparation, given: ReadOptions) -> ReadOptions:
    given.refuse(("map", "top_states"), "states are grouped as they were when the model was fitted")
    if any("rules" in grouping for grouping in preparation.groupings):
        raise TrailchainError(
            "This model groups states by patterns, which each engine reads in its own way. "
            "Fit it with a --map of state,group rows, or with the grouping as an expression in --state."
        )
    earlier = {name: value for name, value in preparation.options.items() if name in SHAPING - {"top_states"}}
    options = with_columns(ReadOptions.of(earlier | given.given()))
    # --outside may name a group, and trails are cut before their states are grouped.
    mapping = preparation.split()[0]
    if mapping.groupings and OTHER in options.outside:
        raise TrailchainError(f"--outside {OTHER} cannot apply in a warehouse. Name those states in the --map.")
    labels = [label for grouping in mapping.groupings for label in grouping["table"]]
    groups = zip(labels, mapping.states_of(labels), strict=True)
    return replace(options, outside=[*options.outside, *(label for label, group in groups if group in options.outside)])


def _columns(table: str) -> Mapping[str, str]:
    if table == "aliases":
        return {"label": "varchar", "state": "varchar"}
    own, columns = TABLES[table]
    return {name: COLUMNS[own][name] for name in columns}


def _aliases(db: Database, preparation: Preparation) -> dict[str, str]:
    """The state for each label that the groupings name. All others share one state."""
    if not preparation.groupings:
        return {}
    named = [[*g.get("keep", ()), *g.get("table", {}), *g.get("table", {}).values()] for g in preparation.groupings]
    labels = sorted({label for names in named for label in names})
    old, new = db.constants(labels, "varchar"), db.constants(preparation.states_of(labels), "varchar")
    return {
        "aliases": f"select {old}.value as label, {new}.value as state from {old} join {new} using (id) order by id"
    }


def _queries(model: Model, target: Target, names: Mapping[str, str], options: ReadOptions, top: int) -> dict[str, str]:
    shape: dict[str, Any] = {**sql_shape(model.arrays), **names}
    score, predict = Chain(target.dialect, options), Chain(target.dialect, options)

    def steps(chain: Chain) -> str:
        def regroup(trails: str) -> str:
            if "aliases" not in names:
                return trails
            [other] = model.arrays.preparation.states_of(["\0"])  # a label that no grouping names
            return chain.add("warehouse/grouped", trails=trails, other=other, **names)

        return chain.add("warehouse/steps", trails=add_trails(chain, target.source(), options, regroup), **shape)

    score.add("warehouse/scores", probabilities=score.add("models/probabilities", steps=steps(score), **shape))
    endings = predict.add("warehouse/endings", steps=steps(predict), **shape)
    candidates = predict.add("warehouse/candidates", endings=endings, **shape)
    probabilities = predict.add("models/probabilities", steps=candidates, **shape)
    predict.add("warehouse/predictions", endings=endings, probabilities=probabilities, top=top, **shape)
    return {"score.sql": score.sql(), "predict.sql": predict.sql()}
