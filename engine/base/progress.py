"""What a run says besides its result: notes, the SQL that it runs, and the stage that it is at.

All of it goes to one logger. A record's text is for Python; its `flagged` is the same for the command line.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trailchain.engine.base.errors import with_keywords

STAGE = logging.DEBUG + 5
logger = logging.getLogger("trailchain")
_quiet = ContextVar("quiet", default=False)
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


def note(message: str) -> None:
    """Tells the user of a choice made for them."""
    _say(logging.INFO, message)


def warn(message: str) -> None:
    """Tells the user of something that may make the result mislead."""
    _say(logging.WARNING, message)


def stage(name: str) -> None:
    """Names the work that starts now, for the progress line."""
    logger.log(STAGE, "%s", name)


@contextmanager
def quietly() -> Iterator[None]:
    """Holds back notes and warnings, for work on a log that the user has already had them for."""
    outer = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(outer)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Gives each note and warning once, for work that may start again."""
    outer = _said.set(set())
    try:
        yield
    finally:
        _said.reset(outer)


def _say(level: int, message: str) -> None:
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
    if not _quiet.get():
        logger.log(level, "%s", with_keywords(message), extra={"flagged": message})
