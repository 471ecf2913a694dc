"""What counts know of the log that they came from, beyond the table: why history gains in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol


class Examiner(Protocol):
    """Gives what the checks of the verdict measured, in JSON's types. It holds no trail and no user's id."""

    @property
    def document(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Examined:
    document: Mapping[str, Any]


def as_part_of_a_sum(examiner: Examiner) -> Examined:
    """One part's checks, which are then those of a sample. They saw no change between the parts."""
    document = examiner.document
    unchecked = dict.fromkeys([*document.get("unchecked", ()), "change_over_time"])
    return Examined({**document, "whole": False, "unchecked": list(unchecked)})
