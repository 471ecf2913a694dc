"""The first screen: the answer in plain words, its main cause, whether it is large, and what to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trailchain.engine.base.text import percent
from trailchain.engine.order.sweep import Sweep
from trailchain.engine.order.verdict import MENTIONED, SIZES, Verdict
from trailchain.engine.report import advice
from trailchain.engine.report.memory import Case, StateGains

Finding = Literal["memory", "explained", "none", "undecided"]
COUNTING = "The current step counts as one."


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    detail: str


@dataclass(frozen=True)
class Answer:
    """The top of the page. The gain of an `explained` log is all from causes that are not memory."""

    finding: Finding
    headline: str
    meaning: str
    advice: Sequence[str]
    tiles: Sequence[Tile]


def verdict_of(sweep: Sweep) -> Verdict:
    assert sweep.verdict is not None  # the report always holds users out
    return sweep.verdict


def finding_of(verdict: Verdict) -> Finding:
    if verdict.order > 1:
        return "memory"
    if verdict.causes:
        return "explained"
    return "undecided" if verdict.folds < 2 or verdict.tested_through < 2 else "none"


def peak_gain(sweep: Sweep) -> float:
    """The top of the held-out curve, or 0 if its table shows no gain."""
    peak = max(row.held_out_gain or 0 for row in sweep.orders[1:])
    return peak if round(peak, 4) > 0 else 0


def answer(sweep: Sweep, gains: StateGains | None, cases: Sequence[Case]) -> Answer:
    verdict = verdict_of(sweep)
    match finding := finding_of(verdict):
        case "memory":
            headline, meaning = _memory_found(verdict)
            steps = advice.with_memory(sweep.orders, verdict, gains, cases)
            tiles = [_memory_tile(verdict), _gain_tile(sweep), *_cause_tile(verdict), *_accuracy_tile(sweep)]
        case "explained":
            headline, meaning = _gain_explained(verdict)
            steps = advice.with_other_causes(verdict)
            none = Tile("Memory", "None found", "once the causes of the gain are allowed for.")
            tiles = [none, _gain_tile(sweep), *_cause_tile(verdict)]
        case "none":
            headline, meaning = _no_memory_found(verdict)
            steps = advice.without_memory(verdict, sweep.input.states)
            seen = f"up to {percent(peak)}, which could be chance" if (peak := peak_gain(sweep)) else "nothing"
            none = Tile("Memory", "None found", f"On new trails, earlier steps gain {seen}.")
            tested = Tile("Tested as far as", f"{verdict.tested_through} steps", COUNTING)
            tiles = [none, tested, *_accuracy_tile(sweep)]
        case "undecided":
            headline, meaning = "This log cannot tell whether these users remember", _why_undecided(verdict)
            steps = advice.when_undecided(verdict, sweep.input.states)
            tiles = [Tile("Memory", "Undecided", "It is neither shown nor ruled out."), *_accuracy_tile(sweep)]
    if verdict.left_out:
        meaning += f" This answer leaves out {_left_out(verdict)}, but the charts show the log as it is."
    return Answer(finding, headline, meaning, steps, tiles)


def _left_out(verdict: Verdict) -> str:
    return " and ".join(suspect.what for suspect in verdict.left_out)


def _memory_found(verdict: Verdict) -> tuple[str, str]:
    headline = f"What these users do next depends on {'at least ' * verdict.is_lower_bound}their last {verdict.order} "
    headline += "steps" + ", but only just" * (verdict.size == "negligible")
    meaning = (
        "They are not Markovian: how they got to a state helps to predict where they go. "
        f"As memory, that is {SIZES[verdict.size or 'negligible']}."
    )
    if verdict.causes:
        cause = verdict.causes[0]
        meaning += f" {'Most' if cause.share > 0.5 else 'The largest part'} of the gain comes from {cause.short}"
        meaning += "." if cause.is_memory else ", which is not memory."
    return headline, meaning


def _gain_explained(verdict: Verdict) -> tuple[str, str]:
    causes = [cause for cause in verdict.causes if cause.share >= MENTIONED]
    return (
        f"History seems to matter, but only because of {' and '.join(cause.short for cause in causes)}",
        f"The gain comes from {', and from '.join(cause.what for cause in causes)}. "
        f"No memory is found{' in a sample' * verdict.sampled} once that is allowed for.",
    )


def _no_memory_found(verdict: Verdict) -> tuple[str, str]:
    if not verdict.markovian:
        return (
            f"No sign of memory, as far as {verdict.tested_through} steps back",
            f"Earlier steps were not found to help predict the next one. {verdict.too_little_data()}",
        )
    if verdict.order:
        return (
            "What these users do next depends only on where they are now",
            "They are Markovian: knowing how they got there was not found to help predict where they go.",
        )
    return (
        "What these users do next shows no sign of depending on where they have been",
        "They are Markovian. Even the current step was not found to help, though it may help a little.",
    )


def _why_undecided(verdict: Verdict) -> str:
    if verdict.folds < 2:
        return "It has too few trails to hold any out for a test."
    if verdict.has_only_pairs:
        return "No trail has more than two events, and pairs cannot show memory."
    return verdict.too_little_data()


def _memory_tile(verdict: Verdict) -> Tile:
    more = " Longer histories were not tested." * verdict.is_lower_bound
    return Tile("Memory", f"{verdict.order}{'+' * verdict.is_lower_bound} steps", COUNTING + more)


def _gain_tile(sweep: Sweep) -> Tile:
    verdict = verdict_of(sweep)
    digits = max(1, -1 - math.floor(math.log10(verdict.gain)))
    gain, low, high = (f"{share:z.{digits}%}" for share in (verdict.gain, *verdict.gain_interval))
    where = f"without {_left_out(verdict)}"
    if not verdict.left_out:
        best = min(sweep.orders[2:], key=lambda row: abs((row.held_out_gain or 0) - verdict.gain))
        where = f"with {best.order} steps"
    detail = f"less surprise at the next step, {where} (95% interval {low} to {high})."
    if verdict.order > 1 and verdict.memory_gain < (1 - MENTIONED) * verdict.gain:
        detail += f" About {percent(verdict.memory_gain)} is memory."
    return Tile("Gain from history", gain, detail)


def _cause_tile(verdict: Verdict) -> list[Tile]:
    return [
        Tile("Main cause", f"{cause.share:.0%}", f"of the gain comes from {cause.short}.")
        for cause in verdict.causes[:1]
    ]


def _accuracy_tile(sweep: Sweep) -> list[Tile]:
    """The figures in the title of the accuracy chart."""
    order = max(verdict_of(sweep).order, 1)
    first, later = (sweep.orders[k].held_out_accuracy for k in (1, order))
    if first is None or later is None:
        return []
    detail = f"from the last {order} steps, against {first:.1%} " * (order > 1) + "from the current step alone."
    return [Tile("Next step guessed right", f"{later:.1%}", detail)]
