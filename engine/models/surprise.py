"""Each trail's surprise, strangest first."""

import numpy as np

from trailchain.engine.arrays import Floats, Ints
from trailchain.engine.counts.rows import RESET
from trailchain.engine.counts.trails import Trails
from trailchain.engine.results import Table

FORMATS = {
    "user_id": "",
    "session_id": "",
    "start_time": "",
    "copies": ",d",
    "steps": ",d",
    "bits": ",.1f",
    "bits_per_step": ".2f",
    "trail": "",
}


def surprise_table(trails: Trails, states: Ints, bits: Floats) -> Table:
    """`states` and `bits` have an entry for each step of the trails, in the order of their relation."""
    ends = np.flatnonzero(states == RESET)
    starts = np.concatenate([[0], ends[:-1] + 1])
    total, steps = np.add.reduceat(bits, starts), ends - starts + 1
    names = trails.db.arrays("models/trail_names", trails=trails.relation, timed=trails.account.first_time is not None)
    tie_break = names.pop("tie_break")
    order = np.lexsort([tie_break, -total / steps])
    labels = np.array(trails.labels, object)[states].tolist()
    columns = {name: column[order].tolist() for name, column in names.items() if np.ma.count(column)} | {
        "steps": steps[order],
        "bits": total[order],
        "bits_per_step": (total / steps)[order],
        "trail": [labels[start:end] for start, end in zip(starts[order].tolist(), ends[order].tolist(), strict=True)],
    }
    shown = {name: FORMATS[name] for name in columns if name != "copies" or trails.weighted}
    return Table("Trails, strangest first", columns, shown, reset="-")
