"""Matrices of states by next states, as labelled frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.text import END, START, state_name

if TYPE_CHECKING:
    import pandas as pd

MOST_STATES = 10_000


def square_for(labels: Sequence[str | None]) -> Floats:
    """Zeros, with a row and a column for each state."""
    if len(labels) - 1 > MOST_STATES:
        raise TrailchainError(
            f"A matrix may have {MOST_STATES:,} states, not {len(labels) - 1:,}. Group them with --top-states or --map."
        )
    return np.zeros((len(labels), len(labels)))


def labelled(matrix: Floats | Ints, labels: Sequence[str | None]) -> "pd.DataFrame":
    """The reset state is (start) among the rows and (end) among the columns."""
    import pandas as pd

    rows, columns = ([state_name(label, reset) for label in labels] for reset in (START, END))
    return pd.DataFrame(matrix, pd.Index(rows, name="state"), pd.Index(columns, name="next"))
