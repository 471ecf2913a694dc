"""The plan: how a log becomes trails. It is the one owner of the steps and of their order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Protocol

from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.labels import State, labels_of
from trailchain.engine.base.options import NONE, ColumnOptions, FileOptions, ReadOptions, ShapeOptions
from trailchain.engine.base.times import Time
from trailchain.engine.logs.assets import is_asset
from trailchain.engine.logs.relations import CONVERSION
from trailchain.engine.trails.groups import Grouping, TopStates, grouping_from_json, read_map
from trailchain.engine.trails.records import digest, digests_of, is_harmless, may_name_users

OUT_OF_RANGE = "outside --since and --until"
COLUMNS = ("user", "session", "time", "state", "path")  # unknown if they are not on record, as in format 1
ROW_FILTERS = ("where", "weight", "unique", "max_events")  # not used if they are not on record
SHAPE_COLUMNS = ("referrer", "x", "y", "dwell")
WITHHELD = "(withheld)"
REMEMBERED_NAMES = 1_000_000


@dataclass(frozen=True)
class Filter:
    """A template over `trails`, and the reason given for the rows that it removes. It may be told `chosen` states."""

    template: str
    reason: str
    values: Mapping[str, Any] = field(default_factory=dict)
    chosen: Callable[[str], bool] | None = None


class Backend(Protocol):
    """What runs a plan, or writes it down. Each call works on the trails that the one before it left."""

    def cut(self, plan: "Plan") -> None:
        """Orders the events and cuts them into trails, by --min-dwell, --gap, --referrer and --outside."""

    def filter(self, step: Filter) -> None: ...

    def group(self, grouping: Grouping, spared: frozenset[str]) -> None:
        """Renames every state but the `spared` ones."""

    def visits(self) -> Mapping[str, int]: ...


@dataclass(frozen=True, eq=False)
class Plan:
    """How a log becomes trails.

    `options` are those in force, with the columns that were used. `groupings` are what --map and --top-states did.
    A plan from a file knows some options only by their `digests`. It will not repeat its `withheld` ones unasked.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    groupings: tuple[Grouping, ...] = ()
    spared: frozenset[str] = frozenset([CONVERSION])  # states that are never grouped
    digests: Mapping[str, str] = field(default_factory=dict)
    withheld: tuple[str, ...] = ()
    early: int | None = None  # how many groupings were there before counting, where that matters

    @classmethod
    def of(cls, options: ReadOptions) -> "Plan":
        return cls(options, (read_map(options.map, options.encoding),) if options.map else ())

    @cached_property
    def maps(self) -> tuple[Grouping, ...]:
        """The groupings before the first --top-states. They give the areas that --outside and --min-dwell look at."""
        return tuple(takewhile(lambda grouping: not isinstance(grouping, TopStates), self.groupings[: self.early]))

    def steps(self) -> Iterator[Filter | Grouping | int]:
        """What follows the cut, in order. A number stands for keeping that many states, which are yet to be found."""
        options = self.options
        if options.since or options.until:
            edges = {"since": microseconds(options.since), "until": microseconds(options.until)}
            yield Filter("trails/in_range", OUT_OF_RANGE, edges)
        if options.drop_assets:
            yield Filter("trails/without_events", "asset", {"only_repeats": False}, is_asset)
        doubled = frozenset(options.drop_doubles)
        doubles = [Filter("trails/without_events", "doubled event", {"only_repeats": True}, doubled.__contains__)]
        if doubled and (self.groupings or options.top_states):  # it may name a label of the log, or a group
            yield from doubles
        yield from self.maps
        if options.grid or options.min_dwell:
            yield Filter("trails/without_self_loops", "same area")
        yield from self.groupings[len(self.maps) :]
        if options.top_states and not any(isinstance(grouping, TopStates) for grouping in self.groupings):
            yield options.top_states
        if doubled:
            yield from doubles
        if options.drop_self_loops:
            yield Filter("trails/without_self_loops", "self-loop")
        if options.min_length:
            yield Filter("trails/long_enough", "short trail", {"min_length": options.min_length})
        if options.max_events:
            yield Filter("trails/by_user_size", "over --max-events", {"most": options.max_events, "heavy": False})

    def run(self, backend: Backend) -> "Plan":
        """Takes the backend through every step. Gives the plan with its top states settled."""
        plan = self
        backend.cut(self)
        for step in self.steps():
            if isinstance(step, int):
                plan = self.with_top_states(step, backend.visits())
                backend.group(plan.groupings[-1], self.spared)
            elif isinstance(step, Filter):
                backend.filter(step)
            else:
                backend.group(step, self.spared)
        return plan

    def with_options(self, **options: Any) -> "Plan":
        return replace(self, options=replace(self.options, **options))

    def with_later(self, groupings: Sequence[Grouping]) -> "Plan":
        """The plan of counts that are grouped further. It is too late for that to change where trails were cut."""
        by_area = self.options.outside or self.options.grid or self.options.min_dwell
        early = len(self.maps) if by_area and groupings else self.early
        return replace(self, groupings=(*self.groupings, *groupings), early=early)

    def with_top_states(self, number: int, visits: Mapping[str, int]) -> "Plan":
        kept = TopStates.of(number, visits, grouped=bool(self.groupings))
        return replace(self.with_options(top_states=number), groupings=(*self.groupings, kept))

    # What a label of the log, or a caller's name for a state, comes to.

    def areas_of(self, labels: Sequence[str]) -> list[str]:
        return grouped(labels, self.maps, self.spared)

    def outside_among(self, labels: Sequence[str]) -> list[str]:
        """The labels that --outside names, by themselves or by their area."""
        outside = set(self.options.outside)
        pairs = zip(labels, self.areas_of(labels), strict=True) if outside else ()
        return [pair[0] for pair in pairs if not outside.isdisjoint(pair)]

    def resolve(
        self, history: Iterable[State | None], *, mid_trail: bool = False, raw: bool = False
    ) -> list[str | None]:
        """A caller's history as the steps would leave it, after None if it reaches the trail's start.

        A name may be a label of the log, or one that grouping gives. If it could be either it is the latter, unless
        the history is `raw`.
        """
        options, meanings = self.options, self._meanings[raw]
        states: list[str | None] = [] if mid_trail else [None]
        last_area = last_name = None
        for name in labels_of(history, "history"):
            if name is None:
                raise TrailchainError(
                    "A history holds states only. Its start is implied, unless you pass mid_trail=True."
                )
            if not name or (options.drop_assets and is_asset(name) and name not in options.outside):
                continue
            if name == last_name and name in options.drop_doubles:
                continue
            area, state = meanings.get(name) or self._meaning(name, raw)
            same_area = area is not None and area == last_area and (options.grid or options.min_dwell)
            if state is None:
                states = [None]
            elif not (
                same_area or (states[-1:] == [state] and (options.drop_self_loops or state in options.drop_doubles))
            ):
                states.append(state)
            last_area, last_name = area, name
        return states

    @cached_property
    def _meanings(self) -> dict[bool, dict[str, tuple[str | None, str | None]]]:
        return {False: {}, True: {}}

    @cached_property
    def _pools(self) -> set[str]:
        """The names that each stand for several areas."""
        later = self.groupings[len(self.maps) :]
        return {name for step in later for name in ([step.other] if isinstance(step, TopStates) else step.groups)}

    def _meaning(self, name: str, raw: bool) -> tuple[str | None, str | None]:
        """A name's area and state, which are None if it is outside. A pool of areas has no area."""
        giving = [place for place, grouping in enumerate(self.groupings, 1) if name in grouping.groups and not raw]
        done = max(giving, default=0)
        [area] = grouped([name], self.maps[done:], self.spared)
        later = self.groupings[max(done, len(self.maps)) :]
        meaning: tuple[str | None, str | None] = area, grouped([area], later, self.spared)[0]
        if name in self.options.outside or area in self.options.outside:
            meaning = None, None
        elif not raw and name in self._pools:
            meaning = None, meaning[1]
        if len(self._meanings[raw]) > REMEMBERED_NAMES:
            self._meanings[raw].clear()
        self._meanings[raw][name] = meaning
        return meaning

    # How it stands to another plan, and to another log.

    def differences(self, other: "Plan", columns: Iterable[str] = ()) -> dict[str, str]:
        """Each option in which two plans differ, of those that shape trails and of `columns`, with its two values."""
        found = {}
        for name in [*ShapeOptions.__annotations__, *columns]:
            ours, theirs = self._marks(name), other._marks(name)
            if ours and theirs and ours.isdisjoint(theirs):
                found[name] = f"{flag(name)}: {self.shown(name)} and {other.shown(name)}"
        if self.groupings == other.groupings and self.maps != other.maps:
            found["map"] = "whether --map came before counting, which changes the trails here"
        elif self.groupings != other.groupings:
            maps = [[step for step in plan.groupings if not isinstance(step, TopStates)] for plan in (self, other)]
            found |= {"top_states": "their sets of top states"} if maps[0] == maps[1] else {"map": "their --map files"}
        return found

    def require_like(self, earlier: "Plan", given: ReadOptions) -> None:
        """Refuses trails or counts that were not made as an earlier log's were. A `given` column may differ."""
        if unlike := earlier.differences(self, {"session", "state", "path"} - given.given().keys()):
            raise TrailchainError(
                f"The earlier log and this one differ in {'; '.join(unlike.values())}. "
                "Pass the log itself, which is then prepared alike."
            )

    def agrees_with(self, options: ReadOptions, name: str) -> bool:
        """Whether this plan is known to have used the option as `options` give it."""
        return not self._marks(name).isdisjoint(Plan(options)._marks(name))

    def _marks(self, name: str) -> set[Any]:
        """Values of which two plans share one if they are alike in an option. None at all if it is unknown."""
        value = getattr(self.options, name)
        if name in ShapeOptions.__annotations__ and name not in SHAPE_COLUMNS:
            return {frozenset(value) if isinstance(value, tuple) else value}
        if value and value != WITHHELD:
            return digests_of(str(value))
        return {self.digests[name]} if name in self.digests else set() if name in COLUMNS else {None}

    def shown(self, name: str) -> str:
        """One option's value, for a message."""
        if not (value := getattr(self.options, name)) or value is True:
            return "given" if value or name in self.digests else "not given"
        return ", ".join(value) if isinstance(value, tuple) else str(value)

    def replay(self, given: ReadOptions) -> "Plan":
        """The plan for a new log. What is `given` comes first, and the reader tries this plan's columns next."""
        given.refuse(("map", "top_states"), "states are grouped as they were in the earlier log")
        withheld = tuple(name for name in self.withheld if name not in given.given())
        earlier = {name: text for name, text in self._recorded().items() if name not in (*given.given(), *withheld)}
        shape = self.options.given(ShapeOptions).keys() & earlier.keys()
        options = replace(given, earlier=earlier, top_states=self.options.top_states, **{n: earlier[n] for n in shape})
        return replace(self, options=options, digests={}, withheld=withheld)

    def require_withheld(self) -> None:
        """Refuses to go on without a column that the earlier log was read with."""
        for name in self.withheld:
            raise TrailchainError(
                f"The earlier log's {flag(name)} was an expression that could name a user or read other data, so it "
                f"is not taken from a file. Give {flag(name)} again."
            )

    def _recorded(self) -> dict[str, Any]:
        named = {"format": self.options.format} if self.options.format else {}
        return self.options.given(ColumnOptions, ShapeOptions) | named

    def shaping(self) -> dict[str, Any]:
        """The options that shape trails or group states, in JSON's types, with `"map": True` where a map was used."""
        shape = {name: str(v) if isinstance(v, Time) else v for name, v in self.options.given(ShapeOptions).items()}
        mapped = any(not isinstance(grouping, TopStates) for grouping in self.groupings)
        return shape | {name: v for name, v in (("map", mapped), ("top_states", self.options.top_states)) if v}

    def to_json(self) -> dict[str, Any]:
        """What a saved file holds. It names no user and no file: what could is kept as a digest."""
        options, recorded, shape = self.options, self._recorded(), self.shaping()
        user = str(options.session if options.user in (None, NONE) else options.user)
        private = [name for name, text in recorded.items() if _is_sql(name) and may_name_users(text, user)]
        withheld = dict.fromkeys([*private, *self.withheld])
        told = {*ColumnOptions.__annotations__, *FileOptions.__annotations__, *SHAPE_COLUMNS, *ROW_FILTERS}
        digests = {name: digest(str(value)) for name, value in options.given().items() if name in told}
        return {
            "options": shape | {name: WITHHELD for name in withheld if name in shape},
            "groupings": list(map(asdict, self.groupings)),
            "early": self.early,
            "columns": {name: text for name, text in recorded.items() if name not in shape} | withheld,
            "read_with": digests | dict(self.digests),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Plan":
        """Reads either format; the first has no columns. A stranger's SQL is not to be run on a user's log unasked."""
        columns, shape = document.get("columns", {}), document["options"]
        options = ReadOptions.of({**columns, **shape, "map": None})
        saved = [*shape.items(), *columns.items()]
        withheld = tuple(name for name, text in saved if text is None or (_is_sql(name) and not is_harmless(text)))
        groupings, early = tuple(map(grouping_from_json, document["groupings"])), document.get("early")
        digests = dict(document.get("read_with", {}))
        return cls(options, groupings, digests=digests, withheld=withheld, early=early if early is None else int(early))


def _is_sql(name: str) -> bool:
    return name in SHAPE_COLUMNS or (name in ColumnOptions.__annotations__ and not name.startswith("time_"))


def grouped(labels: Sequence[str], groupings: Iterable[Grouping], spared: frozenset[str]) -> list[str]:
    """The state that each label of a log stands for."""
    states = list(labels)
    for grouping in groupings:
        states = grouping.apply(states)
    return [label if label in spared else state for label, state in zip(labels, states, strict=True)]


def microseconds(time: Time | None) -> int | None:
    return time.microseconds if time else None
