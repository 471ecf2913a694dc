"""The verdict in plain words, and the charts of the sweep that it rests on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trailchain.engine.base.text import percent
from trailchain.engine.order.causes.shares import SHORT_CAUSES
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.order.verdict import SIZES, Verdict


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    detail: str


@dataclass(frozen=True)
class PlainVerdict:
    headline: str
    meaning: str
    tiles: Sequence[Tile]


def verdict_of(sweep: Sweep) -> Verdict:
    assert sweep.verdict is not None  # the report always holds users out
    return sweep.verdict


def answer(sweep: Sweep) -> PlainVerdict:
    verdict = verdict_of(sweep)
    if verdict.order > 1:
        return _memory_found(sweep, verdict)
    return _no_memory_found(sweep, verdict) if not verdict.causes else _gain_explained(verdict)


def _gain_explained(verdict: Verdict) -> PlainVerdict:
    cause = verdict.causes[0]
    return PlainVerdict(
        f"History seems to matter, but only because of {SHORT_CAUSES[cause.cause]}",
        f"{cause.text} No memory is found once that is allowed for.",
        [
            Tile("Memory", "None found", "beyond what the causes below explain."),
            Tile("Gain from history", percent(verdict.gain), "less surprise at the next step, in the log as it is."),
            _cause_tile(verdict),
        ],
    )


def _cause_tile(verdict: Verdict) -> Tile:
    cause = verdict.causes[0]
    return Tile("Main cause", f"{cause.share:.0%}", f"of the gain comes from {SHORT_CAUSES[cause.cause]}.")


def _memory_found(sweep: Sweep, verdict: Verdict) -> PlainVerdict:
    at_least = "at least " if verdict.is_lower_bound else ""
    digits = max(1, -1 - math.floor(math.log10(verdict.gain)))
    gain, low, high = (f"{share:.{digits}%}" for share in (verdict.gain, *verdict.gain_interval))
    first, best = (sweep.orders[order].held_out_accuracy or 0 for order in (1, verdict.order))
    memory = "The current step counts as one."
    if verdict.practical_order < verdict.order:
        memory += f" The last {verdict.practical_order} already give nine tenths of the gain."
    return PlainVerdict(
        f"What these users do next depends on {at_least}their last {verdict.order} steps"
        + ", but only just" * (verdict.size == "negligible"),
        "They are not Markovian: where they are now is not the whole story, and how they got there helps to predict "
        f"where they go. As memory, that is {SIZES[verdict.size or 'negligible']}.",
        [
            Tile("Memory", f"{verdict.order}{'+' if at_least else ''} steps", memory),
            Tile(
                "Gain from history",
                gain,
                f"less surprise at the next step. With 95% confidence, between {low} and {high}.",
            ),
            Tile("Next step guessed right", f"{best:.1%}", f"with memory, against {first:.1%} without it."),
            *([_cause_tile(verdict)] if verdict.causes else []),
        ],
    )


def _no_memory_found(sweep: Sweep, verdict: Verdict) -> PlainVerdict:
    if verdict.tested_through < 2:
        headline = "This log cannot tell whether these users remember"
        meaning = "Too few histories repeat in it. Use a longer log, or group the states with --map or --top-states."
        return PlainVerdict(headline, meaning, [])
    if not verdict.markovian:
        headline = f"No sign of memory, as far as {verdict.tested_through} steps back"
        meaning = "Earlier steps did not help to predict the next one. The log is too small to test longer histories."
    elif verdict.order:
        headline = "What these users do next depends only on where they are now"
        meaning = "They are Markovian: knowing how they got there does not help to predict where they go."
    else:
        headline = "What these users do next shows no sign of depending on where they have been"
        meaning = "They are Markovian. Even the current step was not found to help, though it may help a little."
    accuracy = sweep.orders[max(verdict.order, 1)].held_out_accuracy or 0
    return PlainVerdict(
        headline,
        meaning,
        [
            Tile("Memory", "None found", "Earlier steps add nothing that chance could not explain."),
            Tile("Tested as far as", f"{verdict.tested_through} steps", "The current step counts as one."),
            Tile("Next step guessed right", f"{accuracy:.1%}", "on trails that the model did not learn from."),
        ],
    )


def column(sweep: Sweep, name: str) -> list[Any]:
    """One figure of the sweep, from order 1 up."""
    return [getattr(row, name) for row in sweep.orders[1:]]
