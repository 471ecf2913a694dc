"""The solver's time limit."""

import time


class OutOfTime(Exception):
    """Raised inside a search to abandon it. The solver catches it and keeps the best answer so far."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def check(self) -> None:
        if not self.left:
            raise OutOfTime
