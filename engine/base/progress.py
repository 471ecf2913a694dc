"""What a run says besides its result: notes, the SQL that it runs, and the step that it is at."""

import logging
from collections.abc import Callable

logger = logging.getLogger("trailchain")
stage_listeners: list[Callable[[str], None]] = []


def note(message: str) -> None:
    """Tells the user of a choice made for them."""
    logger.info("%s", message)


def warn(message: str) -> None:
    """Tells the user of something that may make the result mislead."""
    logger.warning("%s", message)


def stage(name: str) -> None:
    """Names the work that starts now, for the progress line."""
    for listener in stage_listeners:
        listener(name)
