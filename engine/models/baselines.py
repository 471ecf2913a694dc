"""The simple predictors that a model is scored beside, made from its own first-order counts."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, totals
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import Links, grow_tree
from trailchain.engine.models.assembly import ContextMap, build
from trailchain.engine.models.distributions import Ranking, rank_transitions
from trailchain.engine.models.estimates import Estimator


@dataclass(frozen=True)
class Baselines:
    """The chains of orders 1 and 0, smoothed as the model is. Each gives the probability and rank of next states."""

    serving: Ints  # the distribution of order 1 after each state
    ranking: Ranking
    share: Floats
    place: Ints

    @classmethod
    def of(cls, links: Links, width: int, estimator: Estimator) -> "Baselines":
        tree = grow_tree(CountRows((links.state,), links.next, np.zeros(len(links.n), np.uint8), links.n))
        contexts, table = build(ContextMap.of_order(tree, 1), width, estimator)
        serving = contexts.distribution[contexts.match([np.arange(width)], width)]
        visits = totals(links.next, links.n, width)
        own, [backoff] = estimator.of_counts(0, np.zeros(width - 1, np.intp), visits[:-1])
        share, place = np.append(own, 0) + backoff / width, np.argsort(np.argsort(-visits, kind="stable"))
        return cls(serving, Ranking(table, rank_transitions(table)), share, place)

    def order_1(self, current: Ints, following: Ints) -> tuple[Floats, Ints]:
        return self.ranking.judge(self.serving[current], following)

    def commonest(self, following: Ints) -> tuple[Floats, Ints]:
        return self.share[following], self.place[following]
