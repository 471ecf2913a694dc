"""How well a model's likeliest trails agree with a log's commonest n-grams."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from trailchain.engine.counts.trails import Trails
from trailchain.engine.errors import TrailchainError
from trailchain.engine.journeys.mining_query import Query


@dataclass(frozen=True)
class NGram:
    trail: list[str]
    count: int
    model_rank: int | None


@dataclass(frozen=True)
class Summarisation:
    """Both measures are 1 when the two lists of `top` trails are the same, and 0 when they share none."""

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
    """Equals come in the order of their states, as mined trails do."""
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
