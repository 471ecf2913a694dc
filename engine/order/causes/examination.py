"""What the checks measured of a log, or of all the parts of a sum of counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trailchain.engine.order.causes.steps import Suspect
from trailchain.engine.order.memory import Memory

DEEPEST = 5  # longer histories add little to what a sample shows
MATERIAL = 0.2  # a cause with this share of the gain may have raised the order
MOST_UNEXAMINED = 0.1  # of a sum's steps


@dataclass(frozen=True)
class Finding:
    """The `gain` that goes with a cause. `reach` is what it could come to in a log that is larger than the sample."""

    suspect: Suspect
    gain: float
    reach: float

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Finding":
        suspect = Suspect(**{name: str(text) for name, text in saved["suspect"].items()})
        return cls(suspect, float(saved["gain"]), float(saved["reach"]))


@dataclass(frozen=True)
class Examination:
    """What the checks measured. Gains are shares of order 1's loss.

    `clean` is the memory without faults of logging, and `last` that within periods and kinds too, where they matter.
    `left` is the gain that no finding explains, and `remains` says whether it is significant. `back` is what knowing
    the visited states gains, which may be more than is left.
    """

    clean: Memory
    last: Memory
    findings: Sequence[Finding]
    left: float
    remains: bool
    back: Finding | None
    whole: bool
    unchecked: Sequence[str]

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Examination":
        def memory(item: Mapping[str, Any]) -> Memory:
            return Memory(**{name: kind(item[name]) for name, kind in Memory.__annotations__.items()})

        return cls(
            memory(saved["clean"]),
            memory(saved["last"]),
            list(map(Finding.from_json, saved["findings"])),
            float(saved["left"]),
            bool(saved["remains"]),
            Finding.from_json(saved["back"]) if saved["back"] else None,
            bool(saved["whole"]),
            list(map(str, saved["unchecked"])),
        )

    @classmethod
    def of_parts(cls, saved: Sequence[Mapping[str, Any]]) -> "Examination | None":
        """The parts' gains, weighted by their steps. Each is a sample of the sum, and saw no change between them."""
        known = [(float(part["steps"]), cls.from_json(part["causes"])) for part in saved if part["causes"]]
        steps = sum(size for size, _ in known)
        if steps <= (1 - MOST_UNEXAMINED) * sum(float(part["steps"]) for part in saved):
            return None
        if len(saved) == 1:
            return known[0][1]
        parts = [(size / steps, part) for size, part in known]
        _, deepest = max(parts, key=lambda item: (item[1].last.order, item[0]))
        return cls(
            replace(deepest.clean, gain=sum(share * part.clean.gain for share, part in parts)),
            deepest.last,
            _summed([(share, item) for share, part in parts for item in part.findings]),
            sum(share * part.left for share, part in parts),
            any(part.remains for _, part in parts),
            next(iter(_summed([(share, part.back) for share, part in parts if part.back])), None),
            False,
            list(dict.fromkeys(["change_over_time", *(cause for _, part in parts for cause in part.unchecked)])),
        )


def _summed(weighted: Sequence[tuple[float, Finding]]) -> list[Finding]:
    """A finding for each cause, in the words of the part that it gains most in."""
    by_cause: dict[str, Finding] = {}
    for share, item in sorted(weighted, key=lambda pair: -pair[0] * pair[1].gain):
        total = by_cause.get(item.suspect.cause, Finding(item.suspect, 0, 0))
        by_cause[item.suspect.cause] = Finding(
            total.suspect, total.gain + share * item.gain, total.reach + share * item.reach
        )
    return list(by_cause.values())
