"""How well a model predicts a log."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from trailchain.engine.backends.container import open_file
from trailchain.engine.base.arrays import Floats, Ints, group
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Result, Table, plain
from trailchain.engine.base.text import listing, plural
from trailchain.engine.base.threads import in_background, in_chunks
from trailchain.engine.counts.count import count_on_spark, counts_of
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.merge import regrouped
from trailchain.engine.counts.rows import RESET, CountRows
from trailchain.engine.logs.kinds import Log, SavedFiles, SparkLog, kind_of
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.models.model_file import read_model, read_plan
from trailchain.engine.trails.account import Account
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.trails import Trails, trails_of

T = TypeVar("T")
BYTES_PER_STEP = 100
MOST_UNKNOWN_NAMED = 100
FORMATS = {
    "steps": ",d",
    "bits_per_step": ".4f",
    "perplexity": ",.2f",
    "hit_at_1": ".2%",
    "hit_at_5": ".2%",
    "rank_error": ",.2f",
}
TRAIL_FORMATS = {
    "user_id": "",
    "session_id": "",
    "start_time": "",
    "copies": ",d",
    "steps": ",d",
    "bits": ",.1f",
    "bits_per_step": ".2f",
    "trail": "",
}


@dataclass(frozen=True)
class Judged:
    """The loss and rank of some steps. Equal ones appear once, and `of_step` gives each step's place."""

    of_step: Ints
    next: Ints
    bits: Floats
    rank: Ints


def judge_steps(arrays: ModelTables, history: Sequence[Ints], following: Ints) -> Judged:
    """Judges each step. Sorted, they visit the model's arrays in order, which keeps the searches in the cache."""
    history = history[: arrays.contexts.order]
    steps = group(*history, following)
    following = following[steps.first_row]
    context = arrays.contexts.match([column[steps.first_row] for column in history], len(steps))
    probability, rank = arrays.ranking.judge(arrays.contexts.distribution[context], following)
    with np.errstate(divide="ignore"):
        return Judged(steps.of_row, following, 0.0 - np.log2(probability), rank)


def judge_trails(arrays: ModelTables, states: Ints, work: Callable[[Ints, Judged], T]) -> list[T]:
    """Judges trails that lie end to end, each closed by the reset state. `work` gets their places, in chunks.

    A chunk holds steps out of a few states, so it needs little of the model, and its steps repeat. No context goes
    on past a reset, so a history may run into the trail before.
    """
    order = max(arrays.contexts.order, 1)
    padded = np.concatenate([np.full(order, RESET, states.dtype), states])
    visits = np.cumsum(arrays.visits)
    band = np.append(visits * (255 / visits[-1]), 255).astype(np.uint8)
    by_state = np.argsort(band.take(padded[order - 1 : -1]), kind="stable")

    def judge_chunk(chunk: slice) -> T:
        places = by_state[chunk]
        history = [padded[order - back :].take(places) for back in range(1, order + 1)]
        return work(places, judge_steps(arrays, history, padded[order:].take(places)))

    return in_chunks(judge_chunk, len(states))


@dataclass(frozen=True, repr=False)
class Score(Result):
    """A model's loss and accuracy on a log. Only an unsmoothed model has `impossible_steps`, at infinite loss."""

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


def read_like(log: Log, plan: Plan, order: int, per_trail: bool, options: Mapping[str, Any]) -> Trails | Counts:
    """The log as a model of this plan and order needs it."""
    reading = ReadOptions.of(options)
    match kind_of(log, reading):
        case Counts() | SavedFiles() as kind if not per_trail:
            counts = counts_of(kind, None, reading)
            return _prepared_like(counts.at_order(max(counts.max_order, order)), plan, reading)
        case SparkLog() as remote if not per_trail:
            return count_on_spark(remote, order, plan.replay(reading), folded=False)
        case kind:
            return trails_of(kind, reading, plan)


def score(arrays: ModelTables, log: Trails | Counts, per_trail: bool) -> Score:
    stage("scoring")
    return _score_counts(arrays, log) if isinstance(log, Counts) else _score_trails(arrays, log, per_trail)


def score_file(file: PathLike, log: Log, per_trail: bool, options: Mapping[str, Any]) -> Score:
    """Reads the model and the log at the same time, as a large model takes as long as its log."""
    saved = open_file(file, "model")
    plan = read_plan(saved)
    with saved.reading():
        order = int(saved.metadata["order"])
    with in_background(partial(read_model, saved)) as arrays:
        prepared = read_like(log, plan, order, per_trail, options)
    return score(arrays(), prepared, per_trail)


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
    return steps["state"], judge_trails(arrays, states, add_up)


def _score_counts(arrays: ModelTables, counts: Counts) -> Score:
    numbers = arrays.numbers_of(counts.labels)

    def sums(rows: CountRows) -> Floats:
        judged = judge_steps(arrays, [numbers[column] for column in rows.history], numbers[rows.next])
        return _sums(judged, rows.n, len(arrays.labels))

    return _result(list(counts.map_blocks(sums)), counts.labels, arrays, counts.account, None)


def _prepared_like(counts: Counts, wanted: Plan, given: ReadOptions) -> Counts:
    """The counts with the groupings that they lack."""
    plan = counts.plan.with_later(wanted.groupings[len(counts.plan.groupings) :])
    plan.require_like(wanted, given)
    return counts if plan.groupings == counts.plan.groupings else regrouped(counts, plan)


def _sums(judged: Judged, weight: Ints | None, unknown: int) -> Floats:
    """The totals that `_result` unpacks. A state that `predict` would never list is never a hit."""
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


def surprise_table(trails: Trails, states: Ints, bits: Floats) -> Table:
    """Each trail's surprise, strangest first. `states` and `bits` are by step, in the order of the relation."""
    ends = np.flatnonzero(states == RESET)
    starts = np.concatenate([[0], ends[:-1] + 1])
    total, steps = np.add.reduceat(bits, starts), ends - starts + 1
    names = trails.db.arrays("models/trail_names", trails=trails.relation, timed=trails.account.first_time is not None)
    tie_break = names.pop("tie_break")
    order = np.lexsort([tie_break, -total / steps])
    labels = np.array(trails.labels, object)[states].tolist()
    columns = {name: column[order].tolist() for name, column in names.items() if np.ma.count(column)} | {
        "steps": steps[order],
        "bits": total[order],
        "bits_per_step": (total / steps)[order],
        "trail": [labels[start:end] for start, end in zip(starts[order].tolist(), ends[order].tolist(), strict=True)],
    }
    shown = {name: TRAIL_FORMATS[name] for name in columns if name != "copies" or trails.weighted}
    return Table("Trails, strangest first", columns, shown, reset="-", name="trails")
