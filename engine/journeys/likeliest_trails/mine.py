"""The likeliest trails of a model, after Borges and Levene."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Unpack

import numpy as np

from trailchain.engine.base.api import public
from trailchain.engine.base.arrays import Floats
from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.files import is_database
from trailchain.engine.base.labels import State
from trailchain.engine.base.options import Reading, ReadOptions
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import listing, plural
from trailchain.engine.charts.chart import Chart, present
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.counts.rows import RESET
from trailchain.engine.journeys.likeliest_trails.charts import n_grams_chart, trails_chart
from trailchain.engine.journeys.likeliest_trails.search import TrailSearch
from trailchain.engine.logs.kinds import Log
from trailchain.engine.models.chain import START, Chain
from trailchain.engine.models.model import Model, open_model
from trailchain.engine.trails.trails import Trails, trails_of

LONGEST = 100
DEFAULT_TOP = 20
DEFAULT_LONGEST = 10
FORMATS = {"trail": "", "probability": ".4g", "expected_count": ",.1f"}
NEEDS_MODEL = "Trails are mined from a model. Make one with `fit`. For the paths that a log's users took, use `paths`."


@dataclass(frozen=True)
class Query:
    """Trails of `shortest` to `longest` states, from `start` to `end` if given. `whole` ones are not parts."""

    shortest: int
    longest: int
    start: str | None
    end: str | None
    whole: bool

    def __post_init__(self) -> None:
        check_whole("shortest", self.shortest, 1)
        check_whole("longest", self.longest, 1)
        if self.longest < self.shortest:
            raise TrailchainError(
                f"--longest {self.longest} is below --shortest, which is {self.shortest}. Lower that."
            )
        if self.longest > LONGEST:
            raise TrailchainError(f"Trails of up to {LONGEST} states can be mined, not {self.longest:,}.")

    @property
    def lengths(self) -> range:
        return range(self.shortest, self.longest + 1)

    def sentence(self) -> str:
        lengths = f"{self.shortest} to {self.longest}" if self.longest > self.shortest else self.longest
        ends = "".join(f" {word} {s!r}" for word, s in (("from", self.start), ("to", self.end)) if s is not None)
        return f"{'whole ' * self.whole}trails of {lengths} states{ends}"


def _known_states(model: Model, names: Sequence[State]) -> list[str]:
    """The model's states for a caller's trail."""
    resolved = model.arrays.plan.resolve(names, mid_trail=True)
    states = [state for state in resolved if state is not None]
    if not states or states != resolved:
        raise TrailchainError("A trail is a list of one or more states, none of them an --outside one.")
    for state in states:
        if state not in model.arrays.numbers:
            close = get_close_matches(state, [label for label in model.labels if label is not None])
            hint = f"Did you mean {listing(close)}?" if close else "`trailchain states MODEL` lists its states."
            raise TrailchainError(f"The model has never seen the state {state!r}. {hint}")
    return states


@dataclass(frozen=True)
class NGram:
    trail: list[str]
    count: int
    model_rank: int | None


@dataclass(frozen=True)
class Summarisation:
    """How far the model's `top` trails agree with the log's: 1 if they are the same, and 0 if they share none."""

    top: int
    overlap: float
    footrule: float
    n_grams: list[NGram]


def summarise(mined: Sequence[Sequence[str]], log: Trails, query: Query, top: int) -> Summarisation:
    counted = _commonest(log, query, top)
    model_rank, log_rank = _ranks([tuple(trail) for trail in mined]), _ranks([trail for trail, _ in counted])
    n_grams = [NGram(list(trail), n, model_rank.get(trail)) for trail, n in counted]
    m = max(len(mined), len(counted))
    if not m:
        raise TrailchainError(f"Neither the model nor the log has any {query.sentence()}, so none can be compared.")
    distance = sum(abs(model_rank.get(trail, m + 1) - log_rank.get(trail, m + 1)) for trail in model_rank | log_rank)
    return Summarisation(m, len(model_rank.keys() & log_rank.keys()) / m, 1 - distance / (m * (m + 1)), n_grams)


def _ranks(trails: Sequence[Hashable]) -> dict[Hashable, int]:
    return {trail: rank for rank, trail in enumerate(trails, 1)}


def _commonest(log: Trails, query: Query, top: int) -> list[tuple[tuple[str, ...], int]]:
    """The log's commonest n-grams, with their counts. Equals come in the order of their states, as mined ones do."""
    if not {query.start, query.end} <= set(log.labels):
        return []
    start, end = (log.labels.index(state) for state in (query.start, query.end))
    found: list[tuple[int, list[int]]] = []
    for length in query.lengths:
        values = {"length": length, "first": start, "last": end, "whole": query.whole, "top": top}
        rows = [(-n, states) for n, *states in log.db.rows("mining/n_grams", trails=log.relation, **values)]
        found = sorted(found + rows)[:top]
        # With one end free, an n-gram is no commoner than a shorter one that qualifies too.
        if not (query.whole or (start and end)) and (not rows or (len(found) == top and rows[0][0] > found[-1][0])):
            break
    return [(tuple(str(log.labels[state]) for state in states), -n) for n, states in found]


@dataclass(frozen=True)
class MinedTrail:
    """A likely trail. `expected_count` is how often the model expects it in a log the size of the training log."""

    trail: list[str]
    probability: float
    expected_count: float


@dataclass(frozen=True, repr=False)
class Mined(Drawing):
    """A model's likeliest trails and, given a log, how they agree with its commonest."""

    trails: list[MinedTrail]
    summarisation: Summarisation | None
    title: str = field(repr=False)

    def parts(self) -> list[str | Table]:
        parts: list[str | Table] = [Table.of(self.title, self.trails, FORMATS, "trails")]
        if not self.trails:
            parts.append("The model has no such trail.")
        if found := self.summarisation:
            parts += [
                Table.of(
                    "The commonest in the log",
                    found.n_grams,
                    {"trail": "", "count": ",d", "model_rank": "d"},
                    "n_grams",
                ),
                f"Over the top {plural(found.top, 'trail')}, the overlap is {found.overlap:.0%} and the footrule "
                f"{found.footrule:.3f}, where 1 means the same ranks. `paths` has more on the paths that were taken.",
            ]
        return parts

    _subject = "The model's likeliest trails"

    @property
    def charts(self) -> dict[str, Chart]:
        tables, found = self.tables(), self.summarisation
        return present(
            trails=trails_chart(tables["trails"], self.title) if self.trails else None,
            n_grams=n_grams_chart(tables["n_grams"], found.top) if found and found.n_grams else None,
        )

    def _nothing_drawn(self) -> str:
        return "The model has no such trail, so there is nothing to draw."


@public
def mine(
    model: Model,
    *,
    top: int | None = None,
    cut_point: float | None = None,
    shortest: int = 2,
    longest: int | None = None,
    start: State | None = None,
    end: State | None = None,
    whole: bool = False,
    log: Log = None,
    **options: Unpack[Reading],
) -> Mined:
    """The `top` likeliest trails (20 by default), or the maximal ones whose probability is above `cut_point`.

    Trails have `shortest` to `longest` states (10 by default), and run from `start` to `end` if those are given.
    `whole` trails run from a user's arrival to their leaving. With a `log`, which `options` say how to read, the top
    trails are compared with its commonest n-grams.
    """
    _check(model, top, cut_point)
    check_whole("shortest", shortest, 1)
    first, last = (None if state is None else _known_states(model, [state])[0] for state in (start, end))
    query = Query(shortest, max(DEFAULT_LONGEST, shortest) if longest is None else longest, first, last, whole)
    reading = ReadOptions.of(options)
    if log is None:
        reading.refuse(["min_length"], "it filters the log of --log. For longer trails, use --shortest")
        reading.refuse(reading.given().keys() - {"threads"}, "there is no --log to read")
    elif cut_point is not None:
        raise TrailchainError("--log compares the top trails of the model and of the log. Use --top, not --cut-point.")
    stage("mining")
    search = _search(model, query)
    if cut_point is None:
        top = top or DEFAULT_TOP
        paths, title = search.likeliest(top), f"The likeliest {query.sentence()}"
    else:
        paths = search.above(cut_point, maximal=not whole)[:top]
        title = f"The {'maximal ' * (not whole)}{query.sentence()} with a probability above {cut_point:g}"
    found = [_mined(model, states, probability, whole) for states, probability in paths]
    if log is None:
        return Mined(found, None, title)
    counted = trails_of(log, reading, model.arrays.plan)
    stage("counting n-grams")
    return Mined(found, summarise([mined.trail for mined in found], counted, query, top or DEFAULT_TOP), title)


def trail_probability(model: Model, trail: Sequence[State], *, whole: bool = False) -> Mined:
    """One trail's probability, as `mine` works it out. It is 0 if the trail takes a link that was never seen.

    With `whole`, it is the chance that a user arrives, takes just this trail and leaves.
    """
    _check(model, None, None)
    labels = _known_states(model, trail)
    states, chain = [model.arrays.numbers[label] for label in labels], model.chain
    if whole:
        probability = _along(chain, START, [*states, RESET])
    else:
        probability = float(_view_shares(model)[states[0]]) * _along(chain, int(chain.entry[states[0]]), states[1:])
    return Mined([_mined(model, states, probability, whole)], None, "")


def model_to_mine(file: Path) -> Model:
    """The model in a file. Whoever names a log instead is told of `paths`."""
    if (file.exists() or "*" in str(file)) and not (file.is_file() and is_database(file)):
        raise TrailchainError(f"{file} is not a saved model. {NEEDS_MODEL}")
    return open_model(file)


def _check(model: Model, top: int | None, cut_point: float | None) -> None:
    if not isinstance(model, Model):
        raise TrailchainError(NEEDS_MODEL)
    if top is not None:
        check_whole("top", top, 1)
    if cut_point is not None and not (isinstance(cut_point, Real) and 0 <= cut_point < 1):
        raise TrailchainError(f"--cut-point is a probability, at least 0 and below 1, not {cut_point!r}.")


def _view_shares(model: Model) -> Floats:
    visits = model.arrays.visits
    return np.asarray(visits / visits[RESET + 1 :].sum())


def _search(model: Model, query: Query) -> TrailSearch:
    start, end = (None if state is None else model.arrays.numbers[state] for state in (query.start, query.end))
    return TrailSearch(model.chain, query.lengths, None if query.whole else _view_shares(model), start, end)


def _along(chain: Chain, node: int, states: Sequence[int]) -> float:
    probability = 1.0
    for state in states:
        links = chain.starts[node] + np.flatnonzero(chain.next[chain.starts[node] : chain.starts[node + 1]] == state)
        if not len(links):
            return 0.0
        probability, node = probability * float(chain.probability[links[0]]), int(chain.target[links[0]])
    return probability


def _mined(model: Model, states: Sequence[int], probability: float, whole: bool) -> MinedTrail:
    size = model.input.trails if whole else model.input.events
    return MinedTrail([str(model.labels[state]) for state in states], probability, probability * size)
