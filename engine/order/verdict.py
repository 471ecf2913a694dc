"""The verdict: how much history decides the next step, why, and how far that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from trailchain.engine.base.errors import flag
from trailchain.engine.base.text import percent, plural, precise_percent
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import HIGHEST_ORDER
from trailchain.engine.order.causes.examination import DEEPEST, MATERIAL, Examination
from trailchain.engine.order.causes.shares import CAUSES, OF_LOGGING, Cause, shared_out
from trailchain.engine.order.causes.steps import Suspect
from trailchain.engine.order.memory import PRACTICAL_SHARE, Memory
from trailchain.engine.order.survey import Survey

Limit = Literal["data", "max_order"]
Size = Literal["negligible", "modest", "large"]

MAKE_MEMORY = ("map", "top_states", "grid", "min_dwell", "drop_self_loops", "min_length")
MODEST, LARGE = 0.01, 0.05
SIZES = {"negligible": "too little to matter for most uses", "modest": "a modest gain", "large": "a large gain"}
MENTIONED = 0.05  # a smaller share of the gain is left out of the text
HIDDEN = 0.2  # heavy users hide memory if the gain is this much higher without them
UNEXAMINED = tuple(cause for cause in CAUSES if cause != "sequence")
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Verdict:
    """The order that a log supports, in figures and in words.

    `gain` is the share of order 1's held-out loss that the best order saves, with its 95% interval. Both are 0 when
    history shows no gain. `causes` share it out, and those that are `unchecked` could not be looked for. `size` judges
    the part that is memory. `filters` are the options in use that can make memory of their own.
    """

    order: int
    practical_order: int
    gain: float
    gain_interval: tuple[float, float]
    markovian: bool | None
    tested_through: int
    limited_by: Limit | None
    filters: tuple[str, ...]
    causes: tuple[Cause, ...]
    unchecked: tuple[str, ...]
    max_order: int = field(repr=False)
    folds: int = field(repr=False)
    sampled: bool = field(repr=False)  # the causes were measured on a part of the log
    left_out: tuple[Suspect, ...] = field(repr=False)  # faults that hid this verdict
    order_as_read: int | None = field(repr=False)  # where causes other than memory had raised it
    short: tuple[int, float] = field(repr=False)  # the least length that could show more memory, and the share under it
    size: Size | None = field(init=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        size = "large" if self.memory_gain >= LARGE else "modest" if self.memory_gain >= MODEST else "negligible"
        object.__setattr__(self, "size", size if self.order > 1 else None)
        sentences = self._memory() if self.order > 1 else self._explained() if self.causes else self._no_memory()
        if self.left_out:
            sentences.append(f"Unlike the tables, this verdict is without {_with_remedies(self.left_out, ' and ')}.")
        object.__setattr__(self, "text", " ".join(sentences))

    def __str__(self) -> str:
        return self.text

    @property
    def is_lower_bound(self) -> bool:
        """Whether the memory may be longer than `order`, as no longer history could be tested."""
        return self.limited_by is not None and self.order == self.tested_through

    @property
    def has_only_pairs(self) -> bool:
        return self.short == (3, 1)

    @property
    def memory_gain(self) -> float:
        """The gain, less the shares of the causes that are no memory."""
        return self.gain * (1 - sum(cause.share for cause in self.causes if not cause.is_memory))

    def _cuts(self) -> str:
        low, high = map(precise_percent, self.gain_interval)
        return (
            f"History cuts held-out loss by {precise_percent(self.gain)} against order 1 (95% interval {low} to {high})"
        )

    def _memory(self) -> list[str]:
        assert self.size
        extent, only_just = "at least " * self.is_lower_bound, ", but only just" * (self.size == "negligible")
        gain = f"{self._cuts()}, which is {SIZES[self.size]}."
        if self.memory_gain < (1 - MENTIONED) * self.gain:
            gain = f"{self._cuts()}. About {percent(self.memory_gain)} is memory, which is {SIZES[self.size]}."
        sentences = [f"Not Markovian{only_just}: the next step depends on {extent}the last {self.order} states.", gain]
        if self.practical_order < self.order:
            sentences.append(f"Order {self.practical_order} gives at least {PRACTICAL_SHARE:.0%} of it.")
        for place, cause in enumerate(cause for cause in self.causes if cause.share >= MENTIONED):
            lead = "" if place else "Of the gain in a sample, " if self.sampled else "Of the gain, "
            sentences.append(
                f"{lead}{cause.share:.0%} comes from {cause.what}{f'; {cause.remedy}' * bool(cause.remedy)}."
            )
        if self.order_as_read:
            sentences.append(f"With the causes that are not memory, the log has order {self.order_as_read}.")
        if self.limited_by == "max_order":
            advice = f", so try a --max-order above {self.max_order}" if self.max_order < HIGHEST_ORDER else ""
            sentences.append(f"The gain has not stopped{advice}.")
        elif self.limited_by:
            sentences.append(self.too_little_data())
        return sentences + self._not_checked()

    def _explained(self) -> list[str]:
        causes = [cause for cause in self.causes if cause.share >= MENTIONED]
        return [
            f"The gain from history is not memory, but comes from {_with_remedies(causes, ', and from ')}.",
            f"{self._cuts()}, but no memory is found{' in a sample' * self.sampled} once that is allowed for.",
        ]

    def _not_checked(self) -> list[str]:
        sentences = []
        if self.unchecked == UNEXAMINED:
            sentences.append(
                f"The causes of the gain were not checked ({', '.join(self.unchecked)}): that takes whole trails, "
                "and these counts hold no such check. Sweep the log itself, or a sample of its users."
            )
        elif self.unchecked:
            sentences.append(f"This input does not allow a check for {' or '.join(self.unchecked).replace('_', ' ')}.")
        if "filter" in self.unchecked and self.filters:
            sentences.append(f"Some or all of this memory may be an effect of {' and '.join(self.filters)}.")
        return sentences

    def _no_memory(self) -> list[str]:
        if self.folds < 2:
            return [
                "No verdict: all the trails fall in one fold, so nothing can be held out.",
                "Add trails, or cut them with --gap.",
            ]
        if self.limited_by == "max_order":
            return ["Memory was not tested: that takes a --max-order of at least 2."]
        if self.has_only_pairs:
            return ["No verdict: no trail has more than two events, and pairs cannot show memory. Use whole trails."]
        current = []
        if not self.order and self.tested_through:
            current = ["Even the current state was not found to help prediction, though a weak effect would be missed."]
        if self.markovian:
            alone = ": the next step depends on the current state alone" * self.order
            return [f"Markovian{alone}.", f"No memory was found through order {self.tested_through}.", *current]
        finding = f"No memory found through order {self.tested_through}" if self.tested_through > 1 else "Undecided"
        return [f"{finding}: no order is clearly better than order {self.order}.", *current, self.too_little_data()]

    def too_little_data(self) -> str:
        longer = f"histories of more than {plural(self.tested_through, 'state')}"
        text = f"There is too little data to judge {longer if self.tested_through else 'any history'}"
        length, share = self.short
        if share == 1:
            return f"{text}: the trails are too short, as none has {length} events."
        if share >= NEARLY_ALL:
            return f"{text}: nearly all trails are too short, as {percent(share)} have under {length} events."
        return f"{text}."


def _with_remedies(causes: Sequence[Cause | Suspect], joint: str) -> str:
    remedies = ", and ".join(cause.remedy for cause in causes if cause.remedy)
    return joint.join(cause.what for cause in causes) + f"; {remedies}" * bool(remedies)


def judge(survey: Survey, counts: Counts, memory: Memory, examination: Examination | None) -> Verdict:
    """The verdict on a log's `memory`, corrected by what its examination found."""
    top, left_out = counts.max_order, _hiding(memory, examination) if examination else ()
    if examination and left_out:
        memory = examination.clean
    order, practical, unsettled = min(memory.order, top), memory.practical_order, memory.unsettled
    pairs = survey.coverage.has_only_pairs
    causes: tuple[Cause, ...] = ()
    explained, as_read = False, None
    if pairs:
        order = min(order, 1)
    elif examination and order > 1:
        causes, explained = shared_out(_without_faults(examination) if left_out else examination, memory.gain)
        last = examination.last
        if explained:
            order, unsettled = 1, False
        elif _is_distorted(examination, causes) and 1 < last.order < min(order, DEEPEST):
            as_read, order, practical, unsettled = order, last.order, last.practical_order, last.unsettled

    tested = order if unsettled or pairs else max(survey.coverage.tested_through, order)
    limited_by: Limit | None = "data" if tested < top else "max_order" if order == top or top < 2 else None
    gain, margin = (memory.gain, memory.margin) if order > 1 or explained else (0.0, 0.0)
    length = max(tested + 1, 2)
    return Verdict(
        order=order,
        practical_order=min(practical, order),
        gain=gain,
        gain_interval=(gain - margin, min(gain + margin, 1.0)),
        markovian=False if order > 1 else None if limited_by or explained else True,
        tested_through=tested,
        limited_by=limited_by,
        filters=tuple(flag(name) for name in MAKE_MEMORY if name in counts.plan.shaping()),
        causes=causes,
        unchecked=() if not gain else tuple(examination.unchecked) if examination else UNEXAMINED,
        max_order=top,
        folds=survey.evaluation.folds,
        sampled=bool(examination and not examination.whole),
        left_out=left_out,
        order_as_read=as_read,
        short=(3, 1) if pairs else (length, survey.coverage.share_under(length)),
    )


def _hiding(memory: Memory, examination: Examination) -> tuple[Suspect, ...]:
    """The faults of logging, if there are heavy users among them and the log shows more without them."""
    faults = [item for item in examination.findings if item.suspect.cause in OF_LOGGING]
    clean = examination.clean
    if not any(item.suspect.cause == "heavy_users" for item in faults):
        return ()
    deeper = clean.order > memory.order and (memory.unsettled or not memory.found)
    hides = clean.found and (deeper or clean.gain > (1 + HIDDEN) * memory.gain)
    settles = examination.whole and memory.unsettled and not clean.unsettled and clean.order == memory.order
    return tuple(item.suspect for item in faults) if hides or settles else ()


def _without_faults(examination: Examination) -> Examination:
    others = [item for item in examination.findings if item.suspect.cause not in OF_LOGGING]
    return replace(examination, findings=others)


def _is_distorted(examination: Examination, causes: Sequence[Cause]) -> bool:
    """Whether causes that are not memory may have raised the order. A sample understates it, so it takes more to."""
    if not examination.whole:
        return sum(cause.share for cause in causes if cause.cause in set(OF_LOGGING) - {"filter"}) >= MATERIAL
    heavy = any(item.suspect.cause == "heavy_users" for item in examination.findings)
    return heavy or sum(cause.share for cause in causes if not cause.is_memory) >= MATERIAL
