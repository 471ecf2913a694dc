"""Writes the compiled steps as dbt models with tests."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trailchain.engine.backends.templates import render
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, head, made_folder, writing

GENERATED = "Written by trailchain compile, which replaces this file."
COLUMN_TESTS = {
    "trails": {"user_id": ["not_null"], "states": ["not_null"], "weight": ["not_null"]},
    "counts": {"fold": ["not_null"], "n": ["not_null"]},
    "transitions": {"k": ["not_null"], "probability": ["not_null"]},
    "sweep": {"k": ["not_null", "unique"], "log_likelihood": ["not_null"]},
}
PROJECT = """\
name: trailchain
version: "1.0"
profile: trailchain
flags:
  send_anonymous_usage_stats: false
"""


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    select: str


def marker(name: str) -> str:
    """Stands for a table until the SQL is safe from dbt's Jinja. No user's text can hold a NUL."""
    return f"\0{name}\0"


def write_project(
    folder: PathLike, dialect: str, steps: Sequence[Step], source: Sequence[str], prefix: str, order: int
) -> None:
    """Makes a project, or adds to the one that is there. It leaves a dbt_project.yml as it is."""
    if "." in prefix:
        raise TrailchainError("With --dbt the profile chooses the schema. Leave it out of --prefix.")
    root, group = made_folder(folder), prefix.strip("_") or "trailchain"
    calls = {step.name: f"ref('{prefix}{step.name}')" for step in steps} | {"source": f"source('{group}', 'events')"}
    tables = {step.name: marker(step.name) for step in steps}
    files = {root / "models" / group / "schema.yml": f"# {GENERATED}\n{_schema(steps, source, prefix, group)}"}
    for step in steps:
        model = f"-- {GENERATED}\n{{{{ config(materialized='table') }}}}\n\n{_for_jinja(step.select, calls)}\n"
        files[root / "models" / group / f"{prefix}{step.name}.sql"] = model
    for test in ("counts_cover_trails", "probabilities_sum_to_one", "counts_balance"):
        select = _for_jinja(render(f"warehouse/test_{test}", dialect, order=order, **tables), calls)
        files[root / "tests" / group / f"{prefix}{test}.sql"] = f"-- {GENERATED}\n{select}\n"
    if not (root / "dbt_project.yml").exists():
        files[root / "dbt_project.yml"] = PROJECT
    for file in files:
        made_folder(file.parent)
    with writing(dict.fromkeys(files, lambda file: GENERATED.encode() in head(file, 100))) as drafts:
        for draft, text in zip(drafts, files.values(), strict=True):
            draft.write_text(text, encoding="utf-8", newline="")


def _for_jinja(text: str, calls: Mapping[str, str]) -> str:
    plain = re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
    return re.sub("\0(\\w+)\0", lambda match: f"{{{{ {calls[match[1]]} }}}}", plain)


def _schema(steps: Sequence[Step], source: Sequence[str], prefix: str, group: str) -> str:
    *place, table = (json.dumps(_for_jinja(part, {}), ensure_ascii=False) for part in source)
    lines = ["version: 2", "", "sources:", f"  - name: {group}"]
    lines += [f"    database: {place[0]}"] if len(place) > 1 else []
    lines += [f"    schema: {place[-1]}" if place else '    schema: "{{ target.schema }}"']
    lines += ["    tables:", "      - name: events", f"        identifier: {table}", "", "models:"]
    for step in steps:
        lines += [f"  - name: {prefix}{step.name}", f"    description: {json.dumps(step.description)}", "    columns:"]
        for column, tests in COLUMN_TESTS[step.name].items():
            lines += [f"      - name: {column}", f"        data_tests: [{', '.join(tests)}]"]
    return "\n".join(lines) + "\n"
