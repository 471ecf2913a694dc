"""Text files: compressed or not, in any encoding, as DuckDB can read them."""

import codecs
import csv
import glob
import gzip
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from trailchain.engine.backends.duck import Database
from trailchain.engine.errors import TrailchainError

LONGEST_LINE = 32_000_000  # bytes; a trail of a million events fits
HEAD_SIZE = 2**18  # characters from which a file's layout is learnt
DELIMITERS = ",;\t|"
COMPRESSED = (".gz", ".zst")


def exact_names(files: Sequence[Path]) -> list[str]:
    """DuckDB reads every name as a glob."""
    return [glob.escape(str(file.absolute())) for file in files]


def suffix_of(file: Path) -> str:
    """The ending that gives the file's kind, such as .csv for LOG.CSV.GZ."""
    return (Path(file.stem) if file.suffix.lower() in COMPRESSED else file).suffix.lower()


@contextmanager
def opened(file: Path, encoding: str | None, newline: str | None = None) -> Iterator[IO[str]]:
    encoding = encoding or "utf-8"
    damage: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    if file.suffix.lower() == ".zst":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        opener, damage = zstd.open, (EOFError, zstd.ZstdError)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise TrailchainError(f"Unknown --encoding {encoding!r}. Give one such as cp1252 or utf-16.") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with opener(file, "rt", encoding=codec, newline=newline) as text:
            yield text
    except UnicodeError:
        raise not_in_encoding(file, encoding) from None
    except damage as error:
        raise TrailchainError(f"{file} is cut short or damaged ({error}). Copy or export it again.") from None


def not_in_encoding(file: Path, encoding: str = "utf-8") -> TrailchainError:
    return TrailchainError(
        f"{file} is not {encoding.upper()} text. Name its encoding with --encoding, such as cp1252 or utf-16."
    )


def too_long(file: Path, line: int | str) -> TrailchainError:
    return TrailchainError(
        f"{file}, line {line} is longer than the limit of {LONGEST_LINE:,} bytes. Check that the file has line breaks."
    )


def head(file: Path, encoding: str | None) -> list[str]:
    """The file's first lines, whole."""
    with opened(file, encoding) as text:
        start = text.read(HEAD_SIZE)
        lines = (start + text.readline(LONGEST_LINE + 1)).split("\n")
    if "\0" in start:
        raise not_in_encoding(file, encoding or "utf-8")
    if len(lines[-1]) > LONGEST_LINE:
        raise too_long(file, len(lines))
    return lines if lines[-1] else lines[:-1]


def plain_copy(db: Database, file: Path, encoding: str | None) -> Path:
    """The file's text in the scratch folder, as UTF-8 with one kind of line break."""
    copy = Path(db.scratch, db.name("text"))
    with opened(file, encoding) as text, copy.open("w", encoding="utf-8", newline="\n") as target:
        shutil.copyfileobj(text, target, 2**20)
    return copy


def delimiter_of(lines: Sequence[str]) -> str:
    """The delimiter that splits the most rows into one number of fields."""

    def regular_rows(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))

    return max(DELIMITERS, key=regular_rows)
