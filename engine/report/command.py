"""The command that makes a report again, with nothing in it that could name a user or a folder."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from trailchain.engine.counts.trails import Trails
from trailchain.engine.logs.options import ReadOptions, flag

WITHHELD = "…"
# Words alone: with no quote and no number of its own, it cannot hold a user's id.
_COLUMN_NAMES = re.compile(r"[^\W\d][\w.:]*+(,? ?[^\W\d][\w.:]*+)*+")
_KINDS = {item.name: item.metadata["metavar"] for item in fields(ReadOptions)}


def command(trails: Trails, options: Mapping[str, Any]) -> str:
    """`options` are those that the user gave. Filters and expressions are withheld."""
    words = ["trailchain", "report", shlex.quote(log_name(trails))]
    for name, given in options.items():
        for value in given if isinstance(given, tuple | list) else [given]:
            if value is not None:
                words += [flag(name)] if value is True else [flag(name), _shown(name, str(value))]
    return " ".join(words)


def _shown(name: str, value: str) -> str:
    kind = _KINDS.get(name)
    if kind == "SQL" or (kind in ("COLUMN", "COLUMNS") and not _COLUMN_NAMES.fullmatch(value)):
        return WITHHELD
    return shlex.quote(Path(value).name if kind == "FILE" else value)


def log_name(trails: Trails) -> str:
    """A lone file's name. Several files may be one to a user, as may one whose name is read as a column."""
    files: Sequence[Path] = trails.files
    if not files:
        return "LOG"
    if len(files) == 1 and not any(
        "file" in str(role).lower() for role in (trails.options.user, trails.options.session)
    ):
        return files[0].name
    suffixes = {file.suffix for file in files}
    return "*" + (suffixes.pop() if len(suffixes) == 1 and files[0].suffix[1:].isalpha() else "")
