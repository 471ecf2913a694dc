"""The names that columns usually go by, in lower case and without punctuation."""

import re
from collections.abc import Collection, Container, Iterable, Sequence

from trailchain.engine.backends.templates import identifier, literal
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
        "studentid learnerid userkey userhash useruuid visitoruuid casekey casenumber",
    ),
    "address": _tiers("host remotehost ip ipaddress clientip remoteaddr"),  # where there is no user and no session
    "session": _tiers(
        "session sessionid visitid domainsessionid gasessionid trail trailid trial trialid",
        "usersession usersessionid sessionkey sessionuuid sessionhash sessiontoken sessid idvisit journeyid",
    ),
    # These count each user's own sessions, so they serve only beside a user.
    "session_number": _tiers("sessionno sessionnr sessionnum sessionnumber sessionindex visitno visitnumber"),
    "time": _tiers(
        "time timestamp ts datetime eventtime eventtimestamp eventts timetimestamp occurredat",
        "createdat step stepnumber seq eventindex hitnumber",
    ),
    "date": _tiers("date eventdate day"),
    "state": _tiers(
        "state page pagename pagepath pageurl pageurlpath pagelocation url path screen screenname "
        "event eventname eventtype action activity conceptname",
        "channel touchpoint item itemid",
        "actiontype actionname activityname activitytype eventaction behaviortype urlpath pathname uri requesturi",
        "activityid activitycode actionid pageid pagetitle pagetype productid aoi",
    ),
    "x": _tiers("x xpos posx gazex mousex clientx fixationx"),
    "y": _tiers("y ypos posy gazey mousey clienty fixationy"),
}
ALL_USUAL_NAMES = frozenset().union(*(tier for tiers in USUAL_NAMES.values() for tier in tiers))


def simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def shell_word(text: str) -> str:
    return text if re.fullmatch(r"[\w:.-]+", text) else repr(text)


def usual_tiers(names: Collection[str], role: str) -> list[list[str]]:
    """The columns that go by the role's usual names, the likeliest first."""
    return [found for tier in USUAL_NAMES[role] if (found := [name for name in names if simplified(name) in tier])]


def usual_column(names: Iterable[str], role: str, taken: Container[str | None] = ()) -> str | None:
    """The column that goes by one of the role's usual names."""
    tiers = usual_tiers([name for name in names if name not in taken], role)
    return only_column(role, tiers[0]) if tiers else None


def numbered(names: Iterable[str]) -> list[str]:
    """The longest series of names such as step_1, step_2, step_3, in the order of their numbers."""
    series: dict[str, dict[int, str]] = {}
    for name in names:
        if match := re.fullmatch(r"(\D*)([0-9]{1,6})(\D*)", name):
            series.setdefault(f"{match[1]}#{match[3]}", {})[int(match[2])] = name
    longest = max(series.values(), key=len, default={})
    whole = len(longest) > 1 and min(longest) < 2 and max(longest) - min(longest) < len(longest)
    return [longest[number] for number in sorted(longest)] if whole else []


def path_of(steps: list[str], padding: str | None = None) -> str:
    """The option that reads these columns as a trail."""
    if len(steps) > 5:
        pattern = re.sub("[0-9]+", "[0-9]+", re.sub(r"[^\w ]", ".", steps[0]))
        path = f"[*columns({literal('^' + pattern + '$')})]"
    else:
        path = f"[{', '.join(name if name.isidentifier() else identifier(name) for name in steps)}]"
    return "--path " + shell_word(f"list_filter({path}, lambda step: step != '{padding}')" if padding else path)


def only_column(role: str, found: Sequence[str]) -> str:
    if len(found) > 1:
        option = flag({"date": "time", "address": "user", "session_number": "session"}.get(role, role))
        raise TrailchainError(f"The {role} could be any of {listing(found)}. Choose with {option}.")
    return found[0]
