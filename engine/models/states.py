"""A row for each state: how much it is visited, how much it gains from memory, and its PageRank."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, sums_by, totals
from trailchain.engine.base.results import Table
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.drawing import Drawing
from trailchain.engine.counts.rows import RESET
from trailchain.engine.models.chain import START, Chain
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.models.states_charts import states_charts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

JUMP = 0.15
TOLERANCE = 1e-11
MOST_RESTARTS = 100
FORMATS = {
    "state": "",
    "visits": ",d",
    "stationary_share": ".2%",
    "exit_rate": ".1%",
    "memory_gain": ".3f",
    "in_sample_gain": ".3f",
    "pagerank": ".2%",
    "pagerank_with_memory": ".2%",
}


@dataclass(frozen=True, repr=False)
class States(Drawing):
    """A row for each state of a model, the most visited first."""

    states: Table

    def parts(self) -> list[str | Table]:
        gain = (
            "The gains are bits a visit, over order 1. Memory gain is measured on held-out users; "
            "in-sample gain is unsmoothed, and flatters states with few visits."
        )
        return [self.states, gain]

    _subject = "The model's states"

    @property
    def charts(self) -> dict[str, Chart]:
        return states_charts(self.states)


def describe_states(arrays: ModelTables, chain: Chain, *, whole_order: bool) -> States:
    """The table of states. A `whole_order` is one unpruned order, whose stationary shares are those of its log."""
    from scipy.sparse import csr_array

    links, visits, size = arrays.links, arrays.visits, len(arrays.labels)
    probability = links.n / visits[links.state]
    first_order = np.bincount(links.state, links.n * np.log(probability), size)
    numbers = np.arange(size)
    matrix = csr_array((probability, (links.state, links.next)), shape=(size, size))
    columns = {
        "state": np.array(arrays.labels, object),
        "visits": visits,
        "stationary_share": visits / visits.sum() if whole_order else _stationary_shares(chain, size),
        "exit_rate": totals(links.state, links.n * (links.next == RESET), size) / visits,
        "memory_gain": arrays.held_out_gain,
        "in_sample_gain": np.round((arrays.state_log_likelihood - first_order) / visits / np.log(2), 12) + 0.0,
        "pagerank": _pagerank(matrix, numbers, numbers),
        "pagerank_with_memory": _pagerank(chain.matrix(), chain.entry, chain.state),
    }
    order = 1 + np.argsort(-visits[1:], kind="stable")
    return States(Table("", {name: column[order] for name, column in columns.items()}, FORMATS, name="states"))


def _pagerank(matrix: "csr_array", entry: Ints, state: Ints) -> Floats:
    """Each state's PageRank. Every jump lands alike, so it is in proportion to the visits between two jumps."""
    moving = np.zeros(len(state))
    moving[entry[1:]] = 1 / (len(entry) - 1)
    visits, forward = moving.copy(), matrix.T
    while moving.sum() > TOLERANCE:
        moving = forward @ moving
        moving *= 1 - JUMP
        moving[START] = 0
        visits += moving
    return sums_by(state, visits, len(entry)) / float(visits.sum())


def _stationary_shares(chain: Chain, size: int) -> Floats:
    """Each state's share of the expected visits in one trail. NaN when some trails never end."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import lgmres

    going_on = csr_array((chain.probability * (chain.next != RESET), chain.target, chain.starts), (len(chain),) * 2)
    start = (np.arange(len(chain)) == START).astype(np.float64)
    system = (eye_array(len(chain)) - going_on).T
    visits, failed = lgmres(system, start, rtol=TOLERANCE, maxiter=MOST_RESTARTS)
    return np.full(size, np.nan) if failed else sums_by(chain.state, visits, size) / float(visits.sum())
