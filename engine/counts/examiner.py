"""What counts know of the logs that they came from, beyond the table: why history gains in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


class Examiner(Protocol):
    """Gives what the checks of the verdict measured, in JSON's types. That holds no trail and no user's id."""

    @property
    def parts(self) -> Sequence[Mapping[str, Any]]:
        """For each log that was counted, its `steps`, and its `causes` if it was examined."""


@dataclass(frozen=True)
class Examined:
    parts: Sequence[Mapping[str, Any]]
