"""Everything that a model knows, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, totals
from trailchain.engine.counts.tree import Links
from trailchain.engine.models.baselines import Baselines
from trailchain.engine.models.contexts import Contexts
from trailchain.engine.models.design_effects import DesignEffects
from trailchain.engine.models.distributions import Distributions, Ranking, rank_transitions
from trailchain.engine.models.estimates import Estimator
from trailchain.engine.trails.plan import Plan


@dataclass(frozen=True)
class ModelTables:
    """States index `labels`, where 0 is the reset state. `len(labels)` stands for any state never seen."""

    labels: Sequence[str | None]
    contexts: Contexts
    distributions: Distributions
    links: Links
    state_log_likelihood: Floats  # unsmoothed, of the training steps out of each state
    held_out_gain: Floats  # bits a step out of each state that the longest order saves over order 1, or NaN
    estimator: Estimator
    plan: Plan
    saved_rank: Ints | None = None  # files keep each transition's rank, which is slow to work out
    design_effects: DesignEffects | None = None  # without them, steps count as independent

    @cached_property
    def ranking(self) -> Ranking:
        rank = rank_transitions(self.distributions) if self.saved_rank is None else self.saved_rank
        return Ranking(self.distributions, rank)

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines.of(self.links, self.contexts.width, self.estimator)

    @cached_property
    def numbers(self) -> dict[str | None, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def visits(self) -> Ints:
        """Visits to each state in the training log. The reset state's is the number of trails."""
        return totals(self.links.state, self.links.n, len(self.labels))

    def numbers_of(self, labels: Sequence[str | None]) -> Ints:
        return np.fromiter(map(self.numbers.get, labels, repeat(len(self.labels))), np.int32)
