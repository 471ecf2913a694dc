"""The compressed maximum-likelihood problem: at most t distributions for the contexts of one order."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from trailchain.engine.base.arrays import Ints
from trailchain.engine.fitters.compress.bounds import loss_bounds
from trailchain.engine.fitters.compress.deadline import Deadline, OutOfTime
from trailchain.engine.fitters.compress.exact import improve_and_bound
from trailchain.engine.fitters.compress.heuristic import LocalSearch
from trailchain.engine.fitters.compress.pools import TOLERANCE, merge_proportional, row_costs, total_cost

PROOF_SHARE = 0.95  # of the time left; the rest is for a weaker bound, should the proof not finish


@dataclass(frozen=True)
class Compression:
    classes: Ints  # for each context, numbered from 0 without gaps
    log_likelihood: float
    upper_bound: float  # no classes have a higher log-likelihood
    optimal: bool
    timed_out: bool

    @property
    def gap(self) -> float:
        """The most that other classes could gain, as a share of the log-likelihood."""
        return 0.0 if self.optimal else (self.upper_bound - self.log_likelihood) / -self.log_likelihood


def compress(context: Ints, following: Ints, n: Ints, size: int, time_limit: float, seed: int = 0) -> Compression:
    """The likeliest pooling into at most `size` classes. Contexts are numbered from 0 without gaps."""
    deadline = Deadline(time_limit)
    counts, merged_into = merge_proportional(csr_array((n.astype(np.int64), (context, following))))
    if size == 1 or size >= counts.shape[0]:
        classes = np.minimum(np.arange(counts.shape[0]), min(size, counts.shape[0]) - 1)
        likelihood = 0.0 - total_cost(counts, classes)  # never −0.0
        return Compression(classes[merged_into], likelihood, likelihood, optimal=True, timed_out=False)

    with threadpool_limits(1, "blas"):  # the products are small, and idle threads spin
        proof_deadline = Deadline(deadline.left * PROOF_SHARE)
        classes, least_loss = improve_and_bound(
            counts, LocalSearch(counts, seed, deadline).best_classes(size), size, proof_deadline
        )
        likelihood, uncompressed = -total_cost(counts, classes), -float(row_costs(counts).sum())
        enough = uncompressed - likelihood - TOLERANCE * float(counts.sum())
        if least_loss < enough:
            with suppress(OutOfTime):
                for bound in loss_bounds(counts, size, deadline):
                    least_loss = max(least_loss, bound)
    optimal = bool(least_loss >= enough)
    return Compression(
        np.unique(classes, return_inverse=True)[1][merged_into],
        likelihood,
        likelihood if optimal else uncompressed - least_loss,
        optimal,
        timed_out=not optimal and not proof_deadline.left,
    )
