"""The names that columns usually go by, in lower case and without punctuation."""

import re
from collections.abc import Container, Iterable, Sequence

from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.text import listing


def _tiers(*tiers: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(tier.split()) for tier in tiers)


# Names of one tier are equally likely. A later tier counts only when the earlier ones find nothing.
USUAL_NAMES = {
    "user": _tiers(
        "user userid uid visitor visitorid fullvisitorid client clientid customer customerid anonymousid distinctid "
        "userpseudoid domainuserid cookie cookieid case caseid caseconceptname participant participantid viewer",
        "username personid memberid playerid accountid deviceid subject subjectid",
    ),
    "session": _tiers("session sessionid visitid domainsessionid gasessionid trail trailid trial trialid"),
    "time": _tiers(
        "time timestamp ts datetime eventtime eventtimestamp eventts timetimestamp occurredat",
        "createdat step stepnumber seq eventindex hitnumber",
    ),
    "date": _tiers("date eventdate day"),
    "state": _tiers(
        "state page pagename pagepath pageurl pageurlpath pagelocation url path screen screenname "
        "event eventname eventtype action activity conceptname",
        "channel touchpoint item itemid",
    ),
    "x": _tiers("x xpos posx gazex mousex clientx fixationx"),
    "y": _tiers("y ypos posy gazey mousey clienty fixationy"),
}
ALL_USUAL_NAMES = frozenset().union(*(tier for tiers in USUAL_NAMES.values() for tier in tiers))


def simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def usual_column(names: Iterable[str], role: str, taken: Container[str | None] = ()) -> str | None:
    """The column that goes by one of the role's usual names."""
    for tier in USUAL_NAMES[role]:
        if found := [name for name in names if simplified(name) in tier and name not in taken]:
            return only_column(role, found)
    return None


def only_column(role: str, found: Sequence[str]) -> str:
    if len(found) > 1:
        option = flag("time" if role == "date" else role)
        raise TrailchainError(f"The {role} could be any of {listing(found)}. Choose with {option}.")
    return found[0]
