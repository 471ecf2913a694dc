"""Keeps a visit whole when its visitor signs in, and so gets a user id or a new one."""

import math

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.progress import note
from trailchain.engine.base.text import plural
from trailchain.engine.logs.columns import Columns

SAMPLED_EVENTS = 100_000
_DEVICES = ('"$device_id"', 'properties."$device_id"', "properties ->> '/$device_id'")


def device_of(columns: Columns, user: str) -> str | None:
    """SQL for the id that Mixpanel's and PostHog's `distinct_id` repeats until the visitor signs in."""
    devices = (device for device in _DEVICES if "distinct_id" in user.lower() and columns.has("user", device))
    return next((columns.text("user", device) for device in devices), None)


def with_sign_ins(db: Database, events: str, link: str) -> str:
    """The events, with one user for the rows of a visit. `link` is the column that tells which those are."""
    values = {"events": events, "link": link, "types": db.columns(events)}
    sampling = math.ceil(db.size(events) / SAMPLED_EVENTS)
    has_blanks = bool(db.rows("logs/blank_user", **values))
    visits = db.table("logs/sign_ins", sampling=1 if has_blanks else sampling, **values)
    if sampling > 1 and not has_blanks and db.size(visits):
        visits = db.table("logs/sign_ins", sampling=1, **values)
    if mended := db.size(visits):
        note(
            f"In {plural(mended, link.removesuffix('_id'))} the visitor was not signed in throughout. "
            "Such rows go to the user who signed in there, if one did."
        )
    return db.view("logs/signed_in", visits=mended and visits, **values) if mended or has_blanks else events
