"""Shares a log's gain out among the causes that its examination found."""

from dataclasses import dataclass

from trailchain.engine.order.causes.examination import Examination
from trailchain.engine.order.causes.steps import Suspect

OF_LOGGING = ("weights", "heavy_users", "filter", "assets", "doubled_events", "tied_times")
OF_BEHAVIOUR = ("going_back", "sequence")
CAUSES = (*OF_LOGGING, "change_over_time", "kinds_of_user", *OF_BEHAVIOUR)
SHORT_CAUSES = {
    "weights": "the table's weights",
    "heavy_users": "a few heavy users",
    "filter": "a filter",
    "assets": "images and other assets",
    "doubled_events": "events that fire twice",
    "tied_times": "events with tied times",
    "change_over_time": "a change over time",
    "kinds_of_user": "users who differ",
    "going_back": "going back to earlier states",
    "sequence": "the sequence of the last steps",
}
SEEN_IN_SAMPLE = 2 / 3  # a sample that shows this much of the log's gain speaks for all of it
EXPLAINS = {
    True: 0.5,
    False: 0.75,
}  # the least share, in a whole log and in a sample, where the rest is not significant
SMALLEST_SHARE = 0.01
SEQUENCE = Suspect("sequence", "the sequence of the last states, as far as no other cause explains it")
UNSEEN = Suspect("sequence", "the sequence of the last states, or a cause too thinly spread for a sample to show")


@dataclass(frozen=True)
class Cause:
    """One reason why history gains, and its `share` of the gain. `text` joins `what` was found and its `remedy`."""

    cause: str
    share: float
    text: str
    what: str
    remedy: str

    @property
    def is_memory(self) -> bool:
        return self.cause in OF_BEHAVIOUR

    @property
    def short(self) -> str:
        """A few words for it."""
        return "not " * self.what.startswith("not going back") + SHORT_CAUSES[self.cause]

    @classmethod
    def of(cls, suspects: list[Suspect], share: float) -> "Cause":
        what = " and ".join(suspect.what for suspect in suspects)
        remedy = " and ".join(dict.fromkeys(suspect.remedy for suspect in suspects if suspect.remedy))
        return cls(
            suspects[0].cause, share, f"{what[0].upper()}{what[1:]}{f'; {remedy}' * bool(remedy)}.", what, remedy
        )


def shared_out(examination: Examination, gain: float) -> tuple[tuple[Cause, ...], bool]:
    """The causes of this gain, largest first, and whether they leave nothing that is memory."""
    findings = examination.findings
    total = sum(max(item.gain, 0) for item in findings) + examination.left
    shares: dict[Suspect, float] = {}
    for item in findings:
        of_sample = max(item.gain, 0) / total if total else 1 - sum(shares.values())
        shares[item.suspect] = max(min(of_sample, item.reach / (SEEN_IN_SAMPLE * gain)), 0)
    rest = 1 - sum(shares.values())
    explained = not examination.remains and 1 - rest >= EXPLAINS[examination.whole]
    if not explained:
        if back := examination.back:
            shares[back.suspect] = min(back.gain / max(gain, total), rest)
        shares[SEQUENCE if total > SEEN_IN_SAMPLE * gain else UNSEEN] = 1 - sum(shares.values())
    shares = {suspect: share for suspect, share in shares.items() if share >= SMALLEST_SHARE}
    causes = [
        Cause.of(suspects, sum(map(shares.__getitem__, suspects)) / sum(shares.values()))
        for name in CAUSES
        if (suspects := [suspect for suspect in shares if suspect.cause == name])
    ]
    return tuple(sorted(causes, key=lambda cause: -cause.share)), explained
