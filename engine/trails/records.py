"""What a saved file may hold of the SQL that a log was read with, and what may be run when it comes from one."""

import hashlib
import json
import re

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import literal
from trailchain.engine.logs.portable import is_name


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]


def digests_of(text: str) -> set[str]:
    """The digests of an option's spellings. Letter case matters only between quotes."""
    return {digest(text), digest(text if "'" in text else text.lower())}


def may_name_users(sql: str, user: str) -> bool:
    """Whether an expression could hold a user's id or a file's name: it has a subquery, or a value and the user."""
    if is_name(sql):
        return False
    without_keys = re.sub(r"->>?\s*'[^']*'", "", sql)  # a key of some JSON is not a value
    has_value = re.search(r"""['$]|\b\d""", re.sub(r'"[^"]*"', "", without_keys))
    return not is_harmless(sql) or bool(has_value and _words(sql) & _words(user))


def is_harmless(sql: str) -> bool:
    """Whether this is only names and expressions of the log's own row, by DuckDB's syntax tree."""
    if is_name(sql):
        return True
    db = Database()
    for statement in (f"select {sql}", f"select ({sql}\n)"):  # if both parse, no bracket is left open
        [(tree,)] = db.execute(f"select json_serialize_sql({literal(statement)})")
        if len(json.loads(tree).get("statements", ())) != 1 or '"class":"SUBQUERY"' in tree:
            return False
    return True


def _words(sql: str) -> set[str]:
    """Those that may name a column: not a function's, nor one between single quotes."""
    return set(re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", re.sub(r"'[^']*'", "", sql.lower())))
