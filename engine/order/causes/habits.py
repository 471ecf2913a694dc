"""`heavy_users`: whether the heaviest users go their own way, as bots do, or are ordinary users with more to do."""

import numpy as np

from trailchain.engine.base.arrays import Ints, group, run_starts, sort_order
from trailchain.engine.base.text import percent, plural
from trailchain.engine.order.causes.steps import Steps, Suspect
from trailchain.engine.trails.heavy_users import HeavyUsers
from trailchain.engine.trails.sample import TrailSample

STRENGTH = 5  # of the other users' chain, in steps
OWN_WAY_BITS = 0.05


def suspect_of(heavy: HeavyUsers) -> Suspect:
    what = f"{plural(heavy.users, f'heavy {heavy.noun}')} with {percent(heavy.share)} of the events"
    return Suspect("heavy_users", what, f"--max-events {heavy.limit} leaves {'them' if heavy.users > 1 else 'it'} out")


def have_own_habits(ordinary: TrailSample, heavy: TrailSample) -> bool:
    """Whether their earlier steps, each user's or all together, predict them better than the others' chain does."""
    steps = Steps(ordinary.joined(heavy))
    theirs = np.arange(len(ordinary.state), len(steps))
    theirs = theirs[(steps.current[theirs] > 0) & (steps.next[theirs] > 0)]  # their trails are long by choice
    if not len(theirs):
        return False
    goes_on = (np.arange(len(steps)) < len(ordinary.state)) & (steps.next > 0)
    current, link = steps.current[theirs], steps.links.of_row[theirs]
    c, n = (np.bincount(index, steps.weight * goes_on) for index in (steps.links.of_row, steps.current))
    expected = (c[link] + 1 / steps.width) / (n[current] + 1)
    for owner in (steps.unit[theirs], np.zeros_like(theirs)):
        own = (_earlier(owner, link) + STRENGTH * expected) / (_earlier(owner, current) + STRENGTH)
        if np.log2(own / expected).mean() > OWN_WAY_BITS:
            return True
    return False


def _earlier(*columns: Ints) -> Ints:
    """How many rows before each are equal to it."""
    alike = group(*columns).of_row
    order, place, earlier = sort_order([alike]), np.arange(len(alike)), np.empty_like(alike)
    earlier[order] = place - np.maximum.accumulate(place * run_starts(alike[order]))
    return earlier
