"""What a saved file may hold of the SQL that a log was read with, and what may be run when it comes from one."""

import hashlib
import json
import re
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import literal
from trailchain.engine.logs.portable import is_name

PERSONAL_COLUMNS = {("filename",), ("address",), ("login",), ("visitor",)}  # that the readers themselves add


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]


def digests_of(text: str) -> set[str]:
    """The digests of an option's spellings: also without outer quotes or brackets, and in lower case."""
    spellings = {text, re.sub(r'^"(.*)"$|^\((.*)\)$', r"\1\2", text)}
    return {digest(case) for spelt in spellings for case in (spelt, spelt if "'" in spelt else spelt.lower())}


def is_harmless(sql: str) -> bool:
    """Whether this is only names and expressions of the log's own row."""
    return is_name(sql) or _nodes(sql) is not None


def may_name_users(sql: str, user: str) -> bool:
    """Whether an expression could hold a user's id or a file's name.

    One with values in it could, unless they can only be those of its one column, and that is not about the user.
    """
    if is_name(sql):
        return False
    nodes = _nodes(re.sub(r"->>?\s*'[^']*'", "", sql))  # a key of some JSON is not a value
    if nodes is None:
        return True
    columns = _columns(nodes)
    personal = PERSONAL_COLUMNS | _columns(_nodes(user) or []) | {(user.lower(),)}
    return any(node["class"] == "CONSTANT" for node in nodes) and (len(columns) > 1 or bool(columns & personal))


def _nodes(sql: str) -> list[dict[str, Any]] | None:
    """The nodes of DuckDB's syntax tree for some expressions. None if they have a subquery, or are something else."""
    db, nodes = Database(), []

    def collect(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    for statement in (f"select {sql}", f"select ({sql}\n)"):  # if both parse, no bracket is left open
        [(text,)] = db.execute(f"select json_serialize_sql({literal(statement)})")
        if len(json.loads(text, object_hook=collect).get("statements", ())) != 1:
            return None
    expressions = [node for node in nodes if "class" in node]
    return None if any(node["class"] == "SUBQUERY" for node in expressions) else expressions


def _columns(nodes: list[dict[str, Any]]) -> set[tuple[str, ...]]:
    return {tuple(map(str.lower, node["column_names"])) for node in nodes if node["class"] == "COLUMN_REF"}
