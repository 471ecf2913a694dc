"""JSON lines, or one JSON array of records, with every plain value as text."""

import json
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.logs.source import MALFORMED, Source, name_columns
from trailchain.engine.logs.text_files import TextFiles

SAMPLED_RECORDS = 100_000


def open_json(db: Database, text: TextFiles, options: ReadOptions) -> Source:
    is_array = "".join(text.head(text.files[0])).lstrip().startswith("[")
    objects = db.view("logs/json_objects", scan=text.scan(), of_file=name_columns(text.files, []), is_array=is_array)
    [(found,)] = db.rows("logs/json_structure", objects=objects, rows=SAMPLED_RECORDS)
    structure = _as_text(json.loads(found or "null"))
    if not isinstance(structure, dict):
        raise TrailchainError(f"{text.files[0]} holds no JSON records with distinct keys. Give one object a line.")
    values = {"of_file": name_columns(text.files, list(structure)), "reason": MALFORMED, "skip": options.skip_bad_rows}
    return Source(db.view("logs/json", objects=objects, structure=json.dumps(structure), **values), from_text=True)


def _as_text(structure: Any) -> Any:
    if isinstance(structure, list):
        return [_as_text(structure[0])]
    if not isinstance(structure, dict):
        return "VARCHAR"
    fields = {key: _as_text(value) for key, value in structure.items() if key}
    # A struct's fields must differ by more than letter case.
    return fields if fields and len({key.lower() for key in fields}) == len(fields) else "JSON"


def is_record(line: str) -> bool:
    try:
        return not line.strip() or isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
