"""How well a model predicts a log."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trailchain.engine.arrays import Floats, Ints
from trailchain.engine.counts.account import Account, Preparation
from trailchain.engine.counts.building import trails_prepared_like
from trailchain.engine.counts.counting import counts_of
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.provenance import comparable
from trailchain.engine.counts.relabelling import relabelled
from trailchain.engine.counts.rows import RESET, CountRows
from trailchain.engine.counts.trails import Trails
from trailchain.engine.errors import TrailchainError
from trailchain.engine.files import PathLike
from trailchain.engine.logs.options import ReadOptions, flag
from trailchain.engine.models.files import read_model, read_preparation
from trailchain.engine.models.steps import Judged, judge_steps, judge_trails
from trailchain.engine.models.surprise import surprise_table
from trailchain.engine.models.tables import ModelTables
from trailchain.engine.progress import stage
from trailchain.engine.results import Result, Table, plain
from trailchain.engine.store.container import open_file
from trailchain.engine.store.finding import on_spark, require_trails, saved_files
from trailchain.engine.text import listing, plural

BYTES_PER_STEP = 100
MOST_UNKNOWN_NAMED = 100
GROUPING = {"map", "top_states"}
FORMATS = {
    "steps": ",d",
    "bits_per_step": ".4f",
    "perplexity": ",.2f",
    "hit_at_1": ".2%",
    "hit_at_5": ".2%",
    "rank_error": ",.2f",
}


@dataclass(frozen=True, repr=False)
class Score(Result):
    """Only an unsmoothed model has `impossible_steps`, and they make the loss infinite."""

    steps: int
    bits_per_step: float
    perplexity: float
    hit_at_1: float
    hit_at_5: float
    rank_error: float
    impossible_steps: int
    bits_per_possible_step: float | None
    unknown_steps: int
    unknown_states: int
    unknown_examples: Sequence[str]
    input: Account
    trails: Table | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({} if self.trails is None else {"trails": plain(self.trails)})

    def parts(self) -> list[str | Table]:
        totals = Table("", {name: [getattr(self, name)] for name in FORMATS}, FORMATS)
        parts: list[str | Table] = [self.input.sentences(), *([] if self.trails is None else [self.trails]), totals]
        if self.unknown_states:
            parts.append(
                f"{plural(self.unknown_steps, 'step')} went to {plural(self.unknown_states, 'state')} that the model "
                f"has never seen, such as {listing(self.unknown_examples[:5])}."
            )
        if self.impossible_steps:
            others = self.bits_per_possible_step
            parts.append(
                f"The unsmoothed model gives no chance to {plural(self.impossible_steps, 'step')}"
                + ("" if others is None else f"; the others cost {others:.4f} bits each")
                + ". Fit it without --smoothing none for a finite loss."
            )
        return parts


def read_like(
    log: Any, preparation: Preparation, order: int, per_trail: bool, options: dict[str, Any]
) -> Trails | Counts:
    """The log as a model of this preparation and order needs it."""
    reading = ReadOptions.of(options)
    if per_trail:
        require_trails(log, reading)
    elif isinstance(log, Counts) or saved_files(log):
        counts = counts_of(log, None, options)
        return _prepared_like(counts.at_order(max(counts.max_order, order)), preparation)
    elif on_spark(log, reading):
        earlier = {name: value for name, value in preparation.options.items() if name not in GROUPING}
        return _prepared_like(counts_of(log, order, earlier | reading.given(), folded=False), preparation)
    return trails_prepared_like(log, preparation, reading)


def score(arrays: ModelTables, log: Trails | Counts, per_trail: bool) -> Score:
    stage("scoring")
    return _score_counts(arrays, log) if isinstance(log, Counts) else _score_trails(arrays, log, per_trail)


def score_file(file: PathLike, log: Any, per_trail: bool, options: dict[str, Any]) -> Score:
    """Reads the model and the log at the same time, as a large model takes as long as its log."""
    saved = open_file(file, "model")
    preparation = read_preparation(saved)
    with saved.reading():
        order = int(saved.metadata["order"])
    with ThreadPoolExecutor(1) as pool:
        arrays = pool.submit(read_model, saved)
        prepared = read_like(log, preparation, order, per_trail, options)
    return score(arrays.result(), prepared, per_trail)


def _score_trails(arrays: ModelTables, trails: Trails, per_trail: bool) -> Score:
    [(steps,)] = trails.db.execute(f"select sum(len(states) + 1) from {trails.relation}")
    if per_trail:
        bits = np.empty(steps)
        states, sums = _score_shard(arrays, trails, 0, 1, bits)
        return _result(sums, trails.labels, arrays, trails.account, surprise_table(trails, states, bits))
    shards = math.ceil(steps * BYTES_PER_STEP / trails.db.memory)
    sums = [part for shard in range(shards) for part in _score_shard(arrays, trails, shard, shards, None)[1]]
    return _result(sums, trails.labels, arrays, trails.account, None)


def _score_shard(
    arrays: ModelTables, trails: Trails, shard: int, shards: int, bits: Floats | None
) -> tuple[Ints, list[Floats]]:
    """Gives the states of the steps and their sums, and fills `bits` with each step's loss."""
    values = {"trails": trails.relation, "weighted": trails.weighted, "shards": shards, "shard": shard}
    steps = trails.db.arrays("models/steps", reset=RESET, **values)

    def add_up(places: Ints, judged: Judged) -> Floats:
        if bits is not None:
            bits[places] = judged.bits[judged.of_step]
        return _sums(judged, steps["weight"][places] if trails.weighted else None, len(arrays.labels))

    states = arrays.numbers_of(trails.labels)[steps["state"]]
    return steps["state"], judge_trails(arrays, states, add_up, trails.db.threads)


def _score_counts(arrays: ModelTables, counts: Counts) -> Score:
    numbers = arrays.numbers_of(counts.labels)

    def sums(rows: CountRows) -> Floats:
        judged = judge_steps(arrays, [numbers[column] for column in rows.history], numbers[rows.next])
        return _sums(judged, rows.n, len(arrays.labels))

    return _result(list(counts.map_blocks(sums)), counts.labels, arrays, counts.account, None)


def _prepared_like(counts: Counts, wanted: Preparation) -> Counts:
    done = counts.preparation
    names = sorted((done.options.keys() | wanted.options.keys()) - GROUPING)
    if differing := [n for n in names if comparable(n, done.options.get(n)) != comparable(n, wanted.options.get(n))]:
        raise TrailchainError(
            f"These counts and the model's training log differ in {', '.join(map(flag, differing))}. "
            "Score the log itself, which is then prepared alike."
        )
    if done.groupings != wanted.groupings[: len(done.groupings)]:
        raise TrailchainError("These counts do not group their states as the model does. Score the log itself.")
    remaining = wanted.groupings[len(done.groupings) :]
    return relabelled(counts, Preparation({}, remaining)) if remaining else counts


def _sums(judged: Judged, weight: Ints | None, unknown: int) -> Floats:
    """What `_result` unpacks. A state that `predict` would never list is never a hit."""
    n = np.bincount(judged.of_step, weight).astype(np.float64)
    possible, known = np.isfinite(judged.bits), judged.next != unknown
    listed = possible & known
    hits = [listed & (judged.rank < top) for top in (1, 5)]
    terms: list[Any] = [1, np.where(possible, judged.bits, 0), *hits, judged.rank, ~possible, ~known]
    return np.array([(n * term).sum() for term in terms])


def _result(
    sums: list[Floats], labels: Sequence[str | None], arrays: ModelTables, account: Account, trails: Table | None
) -> Score:
    steps, bits, first, five, rank, impossible, unknown = np.sum(sums, axis=0).tolist()
    unseen = sorted({str(label) for label in labels if label not in arrays.numbers})
    loss = math.inf if impossible else bits / steps
    return Score(
        steps=int(steps),
        bits_per_step=loss,
        perplexity=2**loss,
        hit_at_1=first / steps,
        hit_at_5=five / steps,
        rank_error=rank / steps,
        impossible_steps=int(impossible),
        bits_per_possible_step=bits / (steps - impossible) if steps > impossible else None,
        unknown_steps=int(unknown),
        unknown_states=len(unseen),
        unknown_examples=unseen[:MOST_UNKNOWN_NAMED],
        input=account,
        trails=trails,
    )
