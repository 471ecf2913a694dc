"""Gaze and pointer logs: the cells of a grid."""

import re
from dataclasses import dataclass

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions


@dataclass(frozen=True)
class Grid:
    """Cells are numbered from 1, row by row from the top left."""

    rows: int
    columns: int
    width: int
    height: int

    @classmethod
    def of(cls, options: ReadOptions) -> "Grid | None":
        if options.grid is None:
            options.refuse(("x", "y", "screen"), "there is no --grid")
            return None
        options.refuse(("state", "referrer"), "--grid makes the states")
        if options.screen is None:
            raise TrailchainError("--grid needs the screen's size in the units of --x and --y, like --screen 1024x768.")
        return cls(*_pair(options.grid, "--grid", "2x4"), *_pair(options.screen, "--screen", "1024x768"))


def _pair(text: str, flag: str, example: str) -> tuple[int, int]:
    if match := re.fullmatch(r"\s*([1-9][0-9]{0,5})\s*[xX×]\s*([1-9][0-9]{0,5})\s*", text):
        return int(match[1]), int(match[2])
    raise TrailchainError(f"Cannot read {flag} {text!r}. Write it like {example}.")
