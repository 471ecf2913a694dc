"""The two forms in which a log reaches the rest of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

CONVERSION = "(conversion)"  # the state that ends the converting trails of an attribution table
TIME, VALUE = "event_time", "event_value"  # carried columns that the engine knows by name


@dataclass(frozen=True, kw_only=True)
class Relation:
    """What both forms tell about the log.

    `columns` gives the column or expression that was used for each option, whether it was given or found.
    `carried` gives each column that is to stay beside its event, and the name that the user knows it by.
    """

    relation: str
    files: tuple[Path, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    carried: Mapping[str, str] = field(default_factory=dict)
    timed: bool = False
    dated: bool = False  # times are dates, not step numbers or offsets
    has_users: bool = False
    weighted: bool = False
    tagged: bool = False

    @property
    def times_each_event(self) -> bool:
        """Whether the time between two events is known."""
        return False


@dataclass(frozen=True, kw_only=True)
class Events(Relation):
    """A relation with a row for each row read.

    user_id, session_id  any type; session_id may be null
    event_time           microseconds since 1970, or null
    order_1, order_2, …  `order_keys` columns that order equal times
    position             file order, unique and below 2**40
    state, referrer      text
    weight               copies of the trail, as given by its first event
    dropped              why the row is left out, or null
    tag                  text; present only if `tagged`
    """

    has_users: bool = True
    order_keys: int = 0
    in_file_order: bool = True  # else `position` is the same for all
    has_unit: bool = True  # times are not mere step numbers

    @property
    def times_each_event(self) -> bool:
        return self.timed and self.has_unit


@dataclass(frozen=True, kw_only=True)
class Paths(Relation):
    """A relation with a row for each trail.

    user_id, session_id, part  together unique; user_id is null unless `has_users`
    start_time, end_time       microseconds since 1970, or null
    states                     a list of text, never empty
    weight                     copies of the trail
    source_rows                rows read that it stands for
    dropped                    why it is left out, or null
    tag                        text; present only if `tagged`
    each_…                     for each carried column, a list as long as `states`
    """

    names: tuple[str, ...] = ()  # a legend: state "1" is called names[0]
