"""Output files: written whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trailchain.engine.base.errors import TrailchainError

PathLike = str | os.PathLike[str]


def check_output(output: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    path = Path(output).expanduser()
    if path.is_dir():
        raise TrailchainError(f"{path} is a folder. Give the output a file name.")
    if not path.parent.is_dir():
        raise TrailchainError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise TrailchainError(f"{path} is an input of this run. Choose another name for the output.")
    return path


@contextmanager
def writing(output: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `output` only once it is complete."""
    path = check_output(output, inputs)
    try:
        with tempfile.TemporaryDirectory(prefix=".trailchain-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise TrailchainError(f"Cannot write {path}: {error.strerror}.") from error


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
