"""From the names that a user gives to the files that they mean."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike


def names_files(log: Any) -> bool:
    items = log if isinstance(log, list | tuple) and log else [log]
    return all(isinstance(item, str | os.PathLike) for item in items)


def find_files(log: PathLike | Iterable[PathLike]) -> tuple[Path, ...]:
    """Files, globs and folders as distinct files, in order of name."""
    names = [log] if isinstance(log, str | os.PathLike) else log
    files = {file.resolve(): file for name in names for file in _expand(Path(name).expanduser())}
    return tuple(sorted(files.values()))


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        # Warehouses leave markers such as _SUCCESS and .crc files beside their output.
        inside = [file for file in path.rglob("*") if file.is_file()]
        files = [file for file in inside if not any(part[0] in "._" for part in file.relative_to(path).parts)]
        if not files:
            raise TrailchainError(f"The folder {path} holds no files. Name the folder that holds the log.")
        return files
    if path.exists() or path.is_symlink():
        raise TrailchainError(f"{path} is a pipe, a device or a broken link. Save the log as a file.")
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)
    if not matches:
        raise TrailchainError(f"No file matches {path}. Check the name and the working folder.")
    return [file for match in matches for file in _expand(Path(match))]
