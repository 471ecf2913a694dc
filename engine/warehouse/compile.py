"""The whole pipeline as a script, or as a dbt project, over a table that is never read here."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from trailchain.engine.backends.templates import environment, render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.progress import note
from trailchain.engine.base.ranges import check_whole
from trailchain.engine.counts.provenance import RANGE, digests
from trailchain.engine.counts.rows import FOLDS, HIGHEST_ORDER
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.warehouse import pipeline
from trailchain.engine.warehouse.dbt import Step, marker, write_project
from trailchain.engine.warehouse.pipeline import DIALECTS, Chain, quoted

DEFAULT_COLUMNS = {"user": "user_id", "time": "ts", "state": "page"}
DESCRIPTIONS = {
    "trails": "A row for each trail, with its states in order. Times are microseconds since 1970.",
    "counts": "Steps by history and fold. h1 is the current state; null is the start or the end of a trail.",
    "transitions": "Steps and their probabilities at every order k. The columns past hk are null.",
    "sweep": "How well each order k fits the log. For the verdict, adopt the counts with count --from-counts.",
}
_NAME_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+'


@dataclass(frozen=True)
class Target:
    """A table of events in some warehouse, and how the tables made from it are named."""

    dialect: str
    table: str
    prefix: str

    def __post_init__(self) -> None:
        if self.dialect not in DIALECTS:
            raise TrailchainError(f"Unknown --dialect {self.dialect!r}. Choose from {', '.join(DIALECTS)}.")
        if not re.fullmatch(r"(\w+\.)*([A-Za-z_]\w{0,39})?", self.prefix, re.ASCII):
            raise TrailchainError("--prefix takes up to 40 letters, digits and underscores, after any schema and dot.")

    def source(self) -> str:
        return ".".join(quoted(part, self.dialect) for part in name_parts(self.table))

    def made(self, name: str) -> str:
        """The script drops each table before it makes it."""
        parts = name_parts(self.prefix + name)
        if parts[-1].lower() == name_parts(self.table)[-1].lower():
            raise TrailchainError(f"The SQL would replace {self.table}, which it reads. Choose another --prefix.")
        return ".".join(quoted(part, self.dialect) for part in parts)


def compile(
    dialect: str = "duckdb",
    *,
    table: str = "events",
    prefix: str = "trailchain_",
    max_order: int = 5,
    fold_by: str | None = None,
    dbt: PathLike | None = None,
    **options: Any,
) -> str:
    """SQL that makes the tables trails, counts, transitions and sweep, each after `prefix`, from a table of events.

    With `dbt`, the same steps are also written in that folder as dbt models. `options` are the reading options.
    """
    target, reading = Target(dialect, table, prefix), ReadOptions.of(options)
    reading.refuse(("map", "top_states"), "give it to count --from-counts, or group the states in --state")
    check_whole("max_order", max_order, 0, HIGHEST_ORDER)
    if fold_by not in (None, "trail", "user") or (fold_by == "user" and reading.weight):
        raise TrailchainError("--fold-by takes user or trail, and only trail with --weight.")
    fold_by = fold_by or ("trail" if reading.weight else "user")
    made_with = {"fold_by": fold_by, "options": reading.shaping(), "read_with": digests(reading)}
    made_with |= {name: edge for name in RANGE if (edge := getattr(reading, name))}
    reading = with_columns(reading)

    def steps(source: str, made: Callable[[str], str]) -> list[Step]:
        trails, counts = Chain(dialect, reading), Chain(dialect, reading)
        add_trails(trails, source, reading)
        folded = counts.add(
            "trails/folded", trails=made("trails"), fold_by=fold_by, folds=FOLDS, labels="states", names=None
        )
        counted = counts.add("counts/counts", trails=folded, order=max_order, reset=null_text(dialect))
        counts.add("warehouse/adoptable", counts=counted, made_with=json.dumps(made_with))
        selects = {
            "trails": trails.sql(),
            "counts": counts.sql(),
            "transitions": render("warehouse/transitions", dialect, counts=made("counts"), order=max_order),
            "sweep": render("warehouse/sweep", dialect, transitions=made("transitions"), order=max_order),
        }
        return [Step(name, DESCRIPTIONS[name], select) for name, select in selects.items()]

    names = {name: target.made(name) for name in DESCRIPTIONS}
    if dbt is not None:
        write_project(dbt, dialect, steps(marker("source"), marker), name_parts(table), prefix, max_order)
    return render("warehouse/script", dialect, steps=steps(target.source(), target.made), names=names)


def with_columns(options: ReadOptions) -> ReadOptions:
    """There is no table to look in, so a column that is left out has one fixed name."""
    pipeline.check_portable(options, "compiled SQL")
    assumed: dict[str, Any] = {role: name for role, name in DEFAULT_COLUMNS.items() if getattr(options, role) is None}
    if options.session not in (None, "none"):
        assumed.pop("user", None)
    if assumed:
        chosen = " ".join(f"{flag(role)} {name}" for role, name in assumed.items())
        note(f"Using {chosen}{'' if options.session else ' and no --session'}")
    options = pipeline.without_none(replace(options, **assumed))
    if not (options.time or options.order_by):
        raise TrailchainError("A table's rows have no order of their own. Name a column with --time or --order-by.")
    return options


def add_trails(chain: Chain, source: str, options: ReadOptions, regroup: Callable[[str], str] = str) -> str:
    """`regroup` adds the step that renames states, which comes before the filters."""
    columns = pipeline.event_columns(options, chain.dialect)
    events = chain.add("warehouse/events", table=source, **columns)
    trails = chain.add("trails/cut", events=events, **pipeline.cut_values(options, len(columns["order_by"])))
    trails = chain.add("warehouse/kept", trails=trails, refuse_ties=not options.order_by)
    for step in pipeline.range_filters(options):
        trails = chain.add(step.template, trails=trails, **step.values)
    trails = regroup(trails)
    for step in pipeline.shape_filters(options):
        trails = chain.add(step.template, trails=trails, **step.values)
    return trails


def null_text(dialect: str) -> str:
    """The reset state among labels."""
    return environment(dialect).from_string("{{ d.text('null') }}").render()


def name_parts(name: str) -> list[str]:
    """A table's name, perhaps after its schema and catalog. A part that holds a dot is quoted."""
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", name):
        raise TrailchainError(f"Cannot read the table name {name!r}. Write it like events or analytics.events.")
    parts = re.findall(_NAME_PART, name)
    return [part[1:-1].replace(part[0] * 2, part[0]) if part[0] in '"`' else part for part in parts]
