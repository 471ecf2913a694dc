"""Outputs that are not tables: saved files, pages and folders."""

from pathlib import Path

from trailchain.engine.errors import TrailchainError
from trailchain.engine.files import PathLike


def refuse_table_name(output: PathLike, suffix: str) -> None:
    """Elsewhere `-o x.csv` writes a table, so here it would give a file that is not what its name says."""
    if Path(output).suffix.lower() in (".csv", ".parquet"):
        raise TrailchainError(
            f"{output} is named like a table, but this writes a {suffix} file. End its name with {suffix}."
        )


def made_folder(folder: PathLike) -> Path:
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise TrailchainError(f"Cannot write in {path}: a file is in the way. Name a folder.") from None
    return path
