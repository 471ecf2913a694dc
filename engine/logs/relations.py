"""The two forms in which a log reaches the rest of the engine."""

from dataclasses import dataclass
from pathlib import Path

CONVERSION = "(conversion)"  # the state that ends the converting trails of an attribution table


@dataclass(frozen=True)
class Events:
    """A relation with a row for each row read.

    user_id, session_id  any type; session_id may be null
    event_time           microseconds since 1970, or null
    order_1, order_2, …  `order_keys` columns that order equal times
    position             file order, unique and below 2**40
    state, referrer      text
    weight               copies of the trail, as given by its first event
    dropped              why the row is left out, or null
    tag, event_value     text and a number; present only if `tagged` and `valued`
    """

    relation: str
    files: tuple[Path, ...]
    timed: bool
    order_keys: int = 0
    weighted: bool = False
    tagged: bool = False
    valued: bool = False
    has_users: bool = True
    has_unit: bool = True  # times are not mere step numbers
    dated: bool = False  # times are dates, not step numbers or offsets


@dataclass(frozen=True)
class Paths:
    """A relation with a row for each trail.

    user_id, session_id, part  together unique; user_id is null unless `has_users`
    start_time, end_time       microseconds since 1970, or null
    states                     a list of text, never empty
    weight                     copies of the trail
    source_rows                rows read that it stands for
    dropped                    why it is left out, or null
    tag, event_values          text, and a number for each state; present only if `tagged` and `valued`
    """

    relation: str
    files: tuple[Path, ...]
    timed: bool = False
    has_users: bool = False
    weighted: bool = False
    tagged: bool = False
    valued: bool = False
    dated: bool = False
    names: tuple[str, ...] = ()  # a legend: state "1" is called names[0]
