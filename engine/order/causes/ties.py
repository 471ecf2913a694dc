"""`tied_times`: events with one time, whose order in the file says nothing."""

from dataclasses import replace

import numpy as np

from trailchain.engine.base.arrays import Bools, Floats, Ints, find, numbered, pair_keys, run_starts, sums_by
from trailchain.engine.base.text import percent
from trailchain.engine.logs.relations import TIME
from trailchain.engine.order.causes.steps import Steps, Suspect
from trailchain.engine.trails.sample import TrailSample

SMALLEST_SHARE = 0.002
FEWEST_UNTIED = 0.2  # of the pairs: with fewer, the tied ones must show the usual direction themselves
IN_ORDER = 0.7  # of the untied pairs' lean toward the usual direction


def without_ties(sample: TrailSample) -> tuple[Suspect, TrailSample] | None:
    """Cuts the tied events out, and their trails in two there, unless they run the way that other events do."""
    if TIME not in sample.carried:
        return None
    steps, time = Steps(sample), sample.carried[TIME]
    paired = (steps.current > 0) & (steps.next > 0) & (steps.current != steps.next)
    tied = paired & np.ma.filled(time == np.roll(time, 1), False)
    untied = paired & ~tied
    if tied.sum() <= SMALLEST_SHARE * len(steps):
        return None
    enough = untied.sum() > FEWEST_UNTIED * paired.sum()
    lean = _lean(steps, untied if enough else paired)
    error = 3 * lean[paired].std() / np.sqrt(tied.sum())
    if lean[tied].mean() > max(IN_ORDER * lean[untied if enough else paired].mean(), error):
        return None
    moment = numbered(run_starts(sample.trail, np.ma.filled(time, 0)))
    gone = (sums_by(moment, tied) > 0)[moment] & (sample.state > 0)
    what = f"the {percent(gone.sum() / np.count_nonzero(sample.state))} of events with tied times, which show no order"
    suspect = Suspect("tied_times", what, "--order-by with a column that orders them mends that")
    return suspect, _cut_at(sample, gone)


def _lean(steps: Steps, known: Bools) -> Floats:
    """For each step, from −1 to 1, how much more often the other half's `known` steps go its way than back."""
    half, width = steps.fold % 2, steps.width

    def key(half: Ints, first: Ints, second: Ints) -> Ints:
        return pair_keys(pair_keys(half, first, width), second, width)

    keys, counts = np.unique(key(half, steps.current, steps.next)[known], return_counts=True)
    ways = (find(keys, key(1 - half, *pair)) for pair in ((steps.current, steps.next), (steps.next, steps.current)))
    forth, back = (counts[place] * found for place, found in ways)
    return np.asarray((forth - back) / (forth + back + 1))


def _cut_at(sample: TrailSample, gone: Bools) -> TrailSample:
    """A trail for each stretch between the events that go."""
    state = np.where(gone, 0, sample.state)
    ends = np.flatnonzero(state == 0)
    pieces = replace(sample.with_trails(sample.trail[ends]), state=state, steps=np.diff(ends, prepend=-1))
    return pieces.of_steps(~gone)
