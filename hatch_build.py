"""Puts the top-level engine/, sql/ and cli.py inside the installed `trailchain` package."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("engine", "sql", "cli.py")


class PackageParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for part in PARTS:
            link = Path(self.root, "src", "trailchain", part)
            if version != "editable":
                build_data["force_include"][part] = f"trailchain/{part}"
            elif not link.is_symlink():
                link.symlink_to(Path("..", "..", part), target_is_directory=not link.suffix)
