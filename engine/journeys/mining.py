"""The likeliest trails of a model, after Borges and Levene."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

from trailchain.engine.arrays import Floats
from trailchain.engine.counts.building import trails_prepared_like
from trailchain.engine.counts.rows import RESET
from trailchain.engine.errors import TrailchainError
from trailchain.engine.journeys.mining_query import Query, known_states
from trailchain.engine.journeys.mining_search import Paths, Search
from trailchain.engine.journeys.mining_summary import Summarisation, summarise
from trailchain.engine.logs.options import ReadOptions
from trailchain.engine.models.chain import START, Chain
from trailchain.engine.models.histories import drops_repeats
from trailchain.engine.models.model import Model
from trailchain.engine.progress import stage
from trailchain.engine.ranges import check_whole
from trailchain.engine.results import Result, Table
from trailchain.engine.text import plural

DEFAULT_TOP = 20
DEFAULT_LONGEST = 10
FORMATS = {"trail": "", "probability": ".4g", "expected_count": ",.1f"}


@dataclass(frozen=True)
class MinedTrail:
    """`expected_count` is how often the model expects it in a log the size of the training log."""

    trail: list[str]
    probability: float
    expected_count: float


@dataclass(frozen=True, repr=False)
class Mined(Result):
    trails: list[MinedTrail]
    summarisation: Summarisation | None
    title: str = field(repr=False)

    def parts(self) -> list[str | Table]:
        parts: list[str | Table] = [Table.of(self.title, self.trails, FORMATS)]
        if not self.trails:
            parts.append("The model has no such trail.")
        if found := self.summarisation:
            parts += [
                Table.of("The commonest in the log", found.n_grams, {"trail": "", "count": ",d", "model_rank": "d"}),
                f"Over the top {plural(found.top, 'trail')}, the overlap is {found.overlap:.0%} and the footrule "
                f"{found.footrule:.3f}, where 1 means the same ranks.",
            ]
        return parts


def mine(
    model: Model,
    *,
    top: int | None = None,
    cut_point: float | None = None,
    shortest: int = 2,
    longest: int | None = None,
    start: str | None = None,
    end: str | None = None,
    whole: bool = False,
    log: Any = None,
    **options: Any,
) -> Mined:
    """The `top` likeliest trails (20 by default), or the maximal ones whose probability is above `cut_point`.

    Trails have `shortest` to `longest` states (10 by default), and run from `start` to `end` if those are given.
    `whole` trails run from a user's arrival to their leaving. With a `log`, which `options` say how to read, the top
    trails are compared with its commonest n-grams.
    """
    _check(model, top, cut_point)
    check_whole("shortest", shortest, 1)
    start, end = (None if state is None else known_states(model, [state])[0] for state in (start, end))
    query = Query(shortest, max(DEFAULT_LONGEST, shortest) if longest is None else longest, start, end, whole)
    reading = ReadOptions.of(options)
    if log is None:
        reading.refuse(["min_length"], "it filters the log of --log. For longer trails, use --shortest")
        reading.refuse(reading.given(), "there is no --log to read")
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
    counted = trails_prepared_like(log, model.arrays.preparation, reading)
    stage("counting n-grams")
    return Mined(found, summarise([mined.trail for mined in found], counted, query, top or DEFAULT_TOP), title)


def trail_probability(model: Model, trail: Sequence[str], *, whole: bool = False) -> Mined:
    """One trail's probability, as `mine` works it out. It is 0 if the trail takes a link that was never seen."""
    _check(model, None, None)
    if isinstance(trail, str) or not len(trail):
        raise TrailchainError("A trail is a list of one or more states.")
    labels = known_states(model, trail)
    if drops_repeats(model.arrays.preparation):
        labels = [label for label, _ in groupby(labels)]
    states, chain = [model.arrays.numbers[label] for label in labels], model.chain
    if whole:
        probability = _along(chain, START, [*states, RESET])
    else:
        probability = float(_view_shares(model)[states[0]]) * _along(chain, int(chain.entry[states[0]]), states[1:])
    return Mined([_mined(model, states, probability, whole)], None, "")


def _check(model: Model, top: int | None, cut_point: float | None) -> None:
    if not isinstance(model, Model):
        raise TrailchainError("Trails are mined from a model. Make one with `fit`.")
    if top is not None:
        check_whole("top", top, 1)
    if cut_point is not None and not (isinstance(cut_point, Real) and 0 <= cut_point < 1):
        raise TrailchainError(f"--cut-point is a probability, at least 0 and below 1, not {cut_point!r}.")


def _view_shares(model: Model) -> Floats:
    visits = model.arrays.visits
    return np.asarray(visits / visits[RESET + 1 :].sum())


def _search(model: Model, query: Query) -> Search:
    chain, numbers = model.chain, model.arrays.numbers
    if query.whole:
        links = slice(chain.starts[START], chain.starts[START + 1])
        node, probability = chain.target[links], chain.probability[links]
        finish: Floats = (chain.probability * (chain.next == RESET))[chain.starts[:-1]]  # the end is a first link
    else:
        node, probability = chain.entry[RESET + 1 :], _view_shares(model)[RESET + 1 :]
        finish = np.ones(len(chain))
    first = Paths(np.zeros(len(node), np.int64), node, probability)
    if query.start is not None:
        first = first.take(chain.state[node] == numbers[query.start])
    if query.end is not None:
        finish = finish * (chain.state == numbers[query.end])
    return Search(chain, first, finish, query.lengths)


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
