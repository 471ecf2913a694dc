"""Logs that come one trail at a time: lines of text, and Python lists."""

import gzip
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.errors import TrailchainError
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.logs.relations import Paths
from trailchain.engine.logs.tables import exact_names

SAMPLED_LINES = 1000


def read_lines(db: Database, files: tuple[Path, ...], options: ReadOptions) -> Paths:
    with (gzip.open if files[0].suffix == ".gz" else open)(files[0], "rt", encoding="utf-8-sig") as file:
        head = [line.strip() for line in itertools.islice(file, SAMPLED_LINES) if line.strip()]
    legend = head[1] if len(head) > 1 and head[0].startswith("% Different categories") else None
    sample = [line for line in head if line[0] not in "%#"]
    separator = options.separator or next((mark for mark in ">,;" if any(mark in line for line in sample)), " ")
    table = db.table("logs/lines", files=exact_names(files), separator=separator, legend=legend)
    return Paths(table, files, names=tuple(legend.split()) if legend else ())


def read_lists(db: Database, trails: Sequence[Any]) -> Paths:
    if any(isinstance(trail, str | bytes) for trail in trails):
        raise TrailchainError("A trail must be a list of states, not a string.")
    lists = db.constants([[str(state) for state in trail] for trail in trails], "json")
    return Paths(db.table("logs/lists", lists=lists), ())
