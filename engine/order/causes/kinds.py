"""`kinds_of_user`: users who each follow a first-order chain, but not the same one."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.base.arrays import Bools, Floats, Ints, numbered, run_starts
from trailchain.engine.order.causes.steps import Split, Steps, Suspect, confirmed
from trailchain.engine.order.memory import Memory
from trailchain.engine.order.mixture import Mixture, Population

HELD_FOLDS = 3
KINDS = (2, 4, 8)
ROUNDS = 30
LEAST_Z = 2.0  # enough, as the mixture has the chain to beat as well
RETURNING = 1.2  # trails for each user
ALIKE = 0.03  # where a mixture and the chain save alike, fixed routes are memory and not kinds
FROM_AFAR = 0.3  # of the mixture's saving


def kinds_of(steps: Steps, memory: Memory) -> Split | None:
    """Kinds of user or, where users return and that predicts better, kinds of visit."""
    users, trails = numbered(run_starts(steps.unit)), steps.sample.trail
    found = [_kinds(steps, users, memory, "kinds of user")]
    if trails[-1] > RETURNING * users[-1]:
        found.append(_kinds(steps, trails, memory, "kinds of visit"))
    return max(filter(None, found), key=lambda split: split.saving, default=None)


def _kinds(steps: Steps, user: Ints, memory: Memory, noun: str) -> Split | None:
    """Draws each user's kind, given their steps. If the mixture is true, order 1 then holds within each kind.

    A mixture can mimic memory. So it must beat the chain, or predict from steps that lie beyond the chain's reach.
    """
    links = steps.links
    counts = csr_array((np.ones(len(steps)), (user, links.of_row)))
    everyone = Population(counts, np.ones(counts.shape[0]), numbered(run_starts(steps.current[links.first_row])))
    held, trains = np.flatnonzero(steps.fold < HELD_FOLDS), np.unique(user[steps.fold >= HELD_FOLDS])
    if not (len(held) and len(trains)):
        return None
    training, random = replace(everyone, counts=counts[trains], copies=np.ones(len(trains))), np.random.default_rng(0)
    link, single = links.of_row[held], training.mixture(np.ones((len(trains), 1)))

    def savings(mixture: Mixture, lag: int = 0) -> Floats:
        # Averaging over kinds also smooths, which is no reason to believe in them.
        unaware = max(single.logs[link, 0], np.log(np.exp(mixture.logs[link]) @ mixture.shares), key=np.sum)
        return np.asarray((_predicted(mixture, link, user[held], lag) - unaware) / np.log(2))

    def saving(saved: Floats, kept: Bools | slice = slice(None)) -> float:
        return confirmed(saved[kept], steps.unit[held][kept], LEAST_Z)

    best, saved = single, 0.0
    for tried, kinds in enumerate(KINDS):
        if tried > 1 and len(best) < KINDS[tried - 1]:
            break
        mixture = training.mixture(training.sorted_out(random.dirichlet([3] * kinds, len(trains)), ROUNDS))
        if (more := saving(savings(mixture))) > saved:
            best, saved = mixture, more
    by_chain = memory.gain * memory.bits
    if not saved or abs(saved - by_chain) < ALIKE * by_chain:
        return None
    if not saving(savings(best) - (1 + ALIKE) * by_chain):
        lag = memory.order + 1
        late = user[held] == user[np.maximum(held - 2 * lag, 0)]
        if saving(savings(best, lag), late) <= FROM_AFAR * max(saving(savings(best), late), saved):
            return None
    belonging = everyone.sorted_out(best.explain(counts)[1], ROUNDS // 3).cumsum(axis=1)
    kind = (belonging[:, :-1] < random.random((len(belonging), 1))).sum(axis=1)
    suspect = Suspect(
        "kinds_of_user", f"different {noun}", "`segment` tells them apart" if noun.endswith("user") else ""
    )
    return Split(suspect, kind[user], saved)


def _predicted(mixture: Mixture, link: Ints, user: Ints, lag: int) -> Floats:
    """The log-probability of each step, given its user's earlier steps but the last `lag`."""
    logs, place = mixture.logs[link], np.arange(len(link))
    start = np.maximum.accumulate(place * run_starts(user))
    before = np.cumsum(logs, axis=0) - logs
    joint = before[np.maximum(place - lag, start)] - before[start] + np.log(mixture.shares)
    belief = np.exp(joint - joint.max(axis=1, keepdims=True))
    return np.asarray(np.log((belief * np.exp(logs)).sum(axis=1) / belief.sum(axis=1)))
