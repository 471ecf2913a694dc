"""Paths that were taken, with their counts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ObservedPath:
    """`n` visits took this path. None is the trail's start or end. The time runs from its first state to its last."""

    path: list[str | None]
    n: int
    share: float
    median_seconds: float | None


@dataclass(frozen=True)
class PathList:
    """Paths that, with the `remainder`, add up to the `total`: those of one group, or of one length."""

    group: str | None
    length: int
    total: int
    remainder: int
    paths: tuple[ObservedPath, ...]
