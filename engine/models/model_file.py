"""Model files. Reading one fetches its plain tables and checks them; its views and macros never run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trailchain.engine.backends.container import Saved, save_file
from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import render
from trailchain.engine.base.arrays import Floats, Ints, pair_keys, totals
from trailchain.engine.base.files import Inputs, PathLike
from trailchain.engine.base.threads import in_chunks
from trailchain.engine.counts.rows import HIGHEST_ORDER, RESET
from trailchain.engine.counts.tree import Links
from trailchain.engine.models.adaptive.adaptation import Adaptation
from trailchain.engine.models.additions import Additions
from trailchain.engine.models.contexts import NONE, Contexts
from trailchain.engine.models.design_effects import DesignEffects
from trailchain.engine.models.distributions import Distributions
from trailchain.engine.models.estimates import Estimator
from trailchain.engine.models.goal import chance as goal
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.records import is_harmless

COLUMNS = {
    "state_table": {"id": "integer", "label": "varchar", "log_likelihood": "double", "held_out_gain": "double"},
    "link_table": {"state": "integer", "next": "integer", "n": "bigint"},
    "context_table": dict.fromkeys(("id", "parent", "state", "distribution", "overall"), "integer"),
    "distribution_table": {"id": "integer", "parent": "integer", "backoff": "double", "support": "bigint"},
    "transition_table": {
        "distribution": "integer",
        "next": "integer",
        "n": "bigint",
        "probability": "double",
        "rank": "integer",
        "shorter": "integer",
    },
}
WITH_EFFECTS = ("distribution_table", "transition_table")
CHAIN_FORMAT = 2  # a model with additions has the next, so that no older version takes it for its chain
ADAPTIVE_COLUMNS = {"value": "double"}  # all its arrays, end to end
MISSING: dict[str, Any] = {"label": None, "held_out_gain": np.nan}  # the columns that may hold nulls
SLAB_ROWS = 8 * 122_880  # whole row groups
READING_MEMORY = "400MB"
TOLERANCE = 1e-7
CHECKED_TOGETHER = 2**15


def table_queries(db: Database, arrays: ModelTables) -> dict[str, str]:
    """A SELECT on `db` for each plain table of the model."""
    figures = {"log_likelihood": arrays.state_log_likelihood, "held_out_gain": arrays.held_out_gain}
    fit = db.register({"id": np.arange(len(arrays.labels)), **figures})
    labels = db.constants(arrays.labels, "varchar")
    relations = {"state_table": f"(select *, value as label from {labels} join {fit} using (id) order by id)"}
    sources = {
        "link_table": arrays.links._asdict(),
        "context_table": vars(arrays.contexts),
        "distribution_table": vars(arrays.distributions),
        "transition_table": vars(arrays.distributions) | {"rank": arrays.ranking.rank},
    }
    types = _types(arrays.design_effects is not None)
    for table, effects in zip(WITH_EFFECTS, arrays.design_effects or (), strict=False):
        sources[table] = sources[table] | {"design_effect": effects}
    for table, source in sources.items():
        columns = {name: source[name] for name in types[table] if name != "id"}
        if "id" in COLUMNS[table]:
            columns["id"] = np.arange(len(columns["parent"]), dtype=np.int32)
        relations[table] = db.register(columns)
    return {table: render("backends/copied", relation=relations[table], columns=types[table]) for table in types}


def _types(design_effects: bool) -> dict[str, dict[str, str]]:
    """The columns of a file with or without design effects. Versions that do not know them pass over them."""
    return COLUMNS | {table: COLUMNS[table] | {"design_effect": "float"} for table in WITH_EFFECTS if design_effects}


def sql_shape(arrays: ModelTables) -> dict[str, int]:
    """What sql/models/probabilities.sql needs besides the names of its tables."""
    distributions = arrays.distributions
    return {"order": arrays.contexts.order, "depth": len(distributions.generations), "slots": distributions.width}


def write_model(
    arrays: ModelTables, additions: Additions, about: Mapping[str, Any], output: PathLike, inputs: Inputs
) -> None:
    db = Database()
    metadata = {**about, "preparation": arrays.plan.to_json(), "smoothing": arrays.estimator.to_json()}
    metadata["order"] = arrays.contexts.order
    tables, files = table_queries(db, arrays), [*inputs, arrays.plan.options.map]
    metadata["design_effects"] = arrays.design_effects is not None
    if additions.adaptation:
        document, parts = additions.adaptation.to_saved()
        layout = [[name, str(part.dtype), len(part)] for name, part in parts.items()]
        metadata["adaptive"] = {"given": additions.given, "arrays": layout, "about": document}
        values = np.concatenate(list(parts.values()), dtype=np.float64)
        tables["adaptive_table"] = f"from {db.register({'value': values})}"
    if additions.chance:
        metadata["goal"] = {"spared": sorted(arrays.plan.spared), "about": additions.chance.to_json()}
        tables["goal_table"] = goal_query(db, additions.chance)
    views = render("models/views", **sql_shape(arrays), adaptive=bool(additions.adaptation))
    save_file(db, output, "model", metadata, tables, views, files, CHAIN_FORMAT + bool(additions))


def goal_query(db: Database, chance: goal.GoalChance) -> str:
    return render("backends/copied", relation=db.register(dict(chance.table)), columns=goal.COLUMNS)


def read_model(saved: Saved) -> tuple[ModelTables, Additions]:
    db = saved.db.borrowed(READING_MEMORY)
    with saved.reading():
        has_effects = bool(saved.metadata.get("design_effects"))
        states, links, contexts, distributions, transitions = (
            _columns(db, saved.table(table), types) for table, types in _types(has_effects).items()
        )
        effects = [columns.pop("design_effect") for columns in (distributions, transitions) if has_effects]
        _require(all(_within(effect, 1, 1e30) for effect in effects), "its design effects are out of range")
        labels, rank = states["label"].tolist(), transitions.pop("rank")
        arrays = ModelTables(
            labels,
            Contexts(**contexts, width=len(labels) + 1),
            Distributions(**distributions, **transitions, width=len(labels) + 1),
            Links(**links),
            states["log_likelihood"],
            states["held_out_gain"],
            Estimator.from_json(saved.metadata["smoothing"]),
            read_plan(saved),
            rank,
            DesignEffects(*effects) if effects else None,
        )
        check_tables(arrays)
        if saved.metadata["order"] != arrays.contexts.order:
            raise ValueError("its contexts are not of the order that it states")
        return arrays, Additions(_adaptation(db, saved, arrays), _chance(db, saved, arrays))


def _adaptation(db: Database, saved: Saved, arrays: ModelTables) -> Adaptation | None:
    if "adaptive" not in saved.metadata:
        return None
    about, values = saved.metadata["adaptive"], _columns(db, saved.table("adaptive_table"), ADAPTIVE_COLUMNS)["value"]
    names, types, sizes = zip(*about["arrays"], strict=True)
    sound = sum(sizes) == len(values) and {*types} <= {"float32", "int32"} and _within(values, -(2**31), 2**31 - 1)
    _require(sound, "its adaptive part is incomplete")
    parts = zip(names, types, np.split(values, np.cumsum(sizes)[:-1]), strict=True)
    adaptation = Adaptation.from_saved(about["about"], {name: part.astype(kind) for name, kind, part in parts}, arrays)
    _require(adaptation.given == read_given(saved), "its given columns are not those that it states")
    return adaptation


def _chance(db: Database, saved: Saved, arrays: ModelTables) -> goal.GoalChance | None:
    if "goal" not in saved.metadata:
        return None
    table = _columns(db, saved.table("goal_table"), goal.COLUMNS)
    chance = goal.GoalChance.from_json(saved.metadata["goal"]["about"], table)
    _require(chance.states == len(arrays.labels) - 1, "its goal is for other states")
    return chance


def read_given(saved: Saved) -> tuple[str, ...]:
    """The columns that the model reads beside the state. A stranger's SQL may not reach beyond the log's own row."""
    with saved.reading():
        given = tuple(saved.metadata.get("adaptive", {}).get("given", ()))
        _require(all(map(is_harmless, given)), "a given column is not one of the log's")
        return given


def read_plan(saved: Saved) -> Plan:
    with saved.reading():
        plan = Plan.from_json(saved.metadata["preparation"])
        return replace(plan, spared=plan.spared.union(map(str, saved.metadata.get("goal", {}).get("spared", ()))))


def _columns(db: Database, table: str, types: Mapping[str, str]) -> dict[str, Any]:
    """Small slabs let DuckDB reuse its memory, which halves the time."""
    size = db.size(table)
    columns: dict[str, Any] = {}
    for first in range(0, max(size, 1), SLAB_ROWS):
        stop = min(first + SLAB_ROWS, size)
        for name, slab in db.arrays("models/slab", table=table, columns=types, first=first, stop=stop).items():
            if len(slab) != stop - first:
                raise ValueError(f"{table} is not numbered from 0")
            if np.ma.is_masked(slab):
                if name not in MISSING:
                    raise ValueError(f"{table} has missing values")
                slab = np.where(slab.mask, MISSING[name], slab.data)
            if not first:
                columns[name] = np.empty(size, slab.dtype)
            columns[name][first:stop] = slab
    return columns


def check_tables(arrays: ModelTables) -> None:
    """Raises ValueError, saying what is wrong."""
    labels, links = arrays.labels, arrays.links
    named = len(labels) > 1 and labels[0] is None and len(arrays.numbers) == len(labels)
    _require(named and np.isfinite(arrays.state_log_likelihood).all(), "its states are not distinct and complete")
    _require(
        _within(links.state, 0, len(labels) - 1)
        and _within(links.next, 0, len(labels) - 1)
        and _rising(pair_keys(links.state, links.next, len(labels)))
        and (links.n > 0).all()
        and (arrays.visits > 0).all(),
        "its first-order counts do not match its states",
    )
    _check_contexts(arrays.contexts, len(arrays.distributions))
    _check_distributions(arrays.distributions, arrays.ranking.rank)
    smoothing = arrays.estimator.smoothing
    _require(smoothing is None or len(smoothing) > arrays.contexts.order, "its smoothing lacks some orders")


def _check_contexts(contexts: Contexts, distributions: int) -> None:
    parent = contexts.parent
    _require(
        len(contexts)
        and parent[0] == NONE
        and _within(parent[1:], 0, np.arange(len(contexts) - 1))
        and _within(contexts.state, 0, contexts.width - 2)
        and _rising(contexts.keys)
        and not ((contexts.state[parent[1:]] == RESET) & (parent[1:] > 0)).any(),
        "its contexts do not form a tree",
    )
    deepest = len(contexts) - 1
    for _ in range(HIGHEST_ORDER):
        deepest = max(parent[deepest], 0)
    _require(deepest == 0, "its contexts are too long")
    _require(
        _within(contexts.distribution, 0, distributions - 1) and _within(contexts.overall, 0, distributions - 1),
        "a context has no distribution",
    )


def _check_distributions(table: Distributions, rank: Ints) -> None:
    _require(
        _within(table.parent, NONE, np.arange(len(table)) - 1)
        and _within(table.distribution, 0, len(table) - 1)
        and _within(table.next, 0, table.width - 2)
        and _within(table.shorter, NONE, len(table.shorter) - 1)
        and _rising(table.keys)
        and table.generations,
        "its transitions do not match its distributions",
    )
    _require(_within(rank, 0, table.width - 2), "its ranks are out of range")
    in_chunks(lambda some: _check_sums(table, some), len(table), CHECKED_TOGETHER)


def _check_sums(table: Distributions, some: slice) -> None:
    rows = slice(table.starts[some.start], table.starts[some.stop])
    backoff, parent, support, n = table.backoff[some], table.parent[some], table.support[some], table.n[rows]
    member = table.distribution[rows] - some.start
    _require(
        (n > 0).all() and (support > 0).all() and (totals(member, n, len(support)) <= support).all(),
        "its counts do not add up",
    )
    shorter, inherits = table.shorter[rows], parent[member]
    same_step = table.keys[shorter] == pair_keys(inherits, table.next[rows], table.width)
    _require(
        np.where(shorter == NONE, inherits == NONE, same_step).all(), "its transitions do not match their parents'"
    )
    own = table.probability[rows] - backoff[member] * table.inherited(rows)
    mass = np.bincount(member, own, len(backoff)) + backoff
    _require(
        _within(backoff, 0, 1 + TOLERANCE)
        and _within(own, -TOLERANCE, 1 + TOLERANCE)
        and _within(mass, 1 - TOLERANCE, 1 + TOLERANCE)
        and (parent[backoff == 0] == NONE).all(),
        "its probabilities do not add up to 1",
    )


def _within(values: Ints | Floats, low: float, high: float | Ints) -> bool:
    return bool((values >= low).all() and (values <= high).all())


def _rising(keys: Ints) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
