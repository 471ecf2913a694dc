"""What the network sees of a step and of its candidates. One step and many go through the same code."""

from typing import Any, NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.models.adaptive.company import POPULARITY, Company
from trailchain.engine.models.adaptive.shortlist import Candidates
from trailchain.engine.smoothing.own_past import Visited

FEATURES = (
    *("chance", "link", "rarity", "order_2", "popularity", "ends", "revisited", "end"),
    *("near_first", "near_current", "near_previous", "near_recent", "near_older", "after_previous", "after_recent"),
    *("visited", "current", "previous", "recency", "distance", "visits", "share", "first", "led_here", "followed"),
    "repeats",
)
AT = {name: place for place, name in enumerate(FEATURES)}
OWN, COMPANY = slice(AT["visited"], None), slice(AT["near_first"], AT["visited"])
COMPANIONS = 6  # the latest distinct states
NAMED = 12  # the commonest states, which the network can tell by name when they are current
# [feature, companion]: the companions are the first state, and then the latest ones from the current state back.
GROUPS = np.eye(5, dtype=np.float32).repeat([1, 1, 1, 2, 2], axis=1)
_NAMES = np.arange(NAMED, dtype=np.float32)[:, None]


class Moment(NamedTuple):
    """Where some steps stand in their trails, each field by step. For one step they may be plain numbers."""

    length: Any
    distinct: Any  # states, up to those remembered
    run: Any  # the stays in a row that led here
    stays: Any
    returns: Any
    visits: Any  # to the current state
    depth: Any  # of the chain's context
    support: Any
    backoff: Any
    whole: Any  # the context goes back to the trail's start


class Situation(NamedTuple):
    """Some steps, as either way of reading trails gives them."""

    moment: Moment
    candidates: Candidates
    seen: Visited
    context: Any  # the chain's, by step
    companions: Ints  # [companion, step]; at least 3, and the unseen state where there is none


class Features(NamedTuple):
    candidates: Floats  # [feature, slot, step]
    steps: Floats  # [feature, step]. The first is always 1.


def features_of(situation: Situation, company: Company) -> Features:
    moment, candidates, seen, _, companions = situation
    known, size = candidates.known, companions.shape[1]
    x = np.empty((len(FEATURES), *known.shape), np.float32)
    x[0], x[1], x[3] = candidates.chance, candidates.link, candidates.at_order_2
    x[2] = 1 / (x[1] + 1)
    x[1] += 0.3
    x[1] /= candidates.links
    x[0:4:3] += 1e-9
    np.log(x[:2], out=x[:2])
    x[3] = np.log(x[3]) - x[0]
    company.habits[:3].take(known, axis=1, out=x[4:7], mode="clip")
    x[7], x[7, 0] = 0, 1

    near, after = company.between(companions, known)
    np.matmul(GROUPS[:, : len(near)], near.reshape(len(near), -1), out=x[8:13].reshape(5, -1))
    x[13], x[14] = after[2], after[3:5].sum(axis=0, dtype=np.uint16)

    x[OWN] = 0
    x[OWN].reshape(-1, known.size)[:, candidates.visited * size + seen.step] = _of_visited(seen, moment.length)

    # The current state is a candidate too, so its column says how it stands to the states before it.
    here = np.zeros(size, np.intp)
    started = np.count_nonzero(seen.recency == 0)
    here[seen.step[:started]] = candidates.visited[:started]
    of_current = x[8:15].reshape(7, -1).take(here * size + np.arange(size), axis=1)
    habits = company.habits.take(companions[:3], axis=1)
    steps = [
        _of_moment(moment),
        of_current,
        x[0, :1],
        x[0].max(axis=0, keepdims=True),
        np.log([candidates.rest + 1e-4, candidates.on_order_0 + 1e-9]),
        habits[:-1, 1],
        habits[:2, 0],
        habits[:2, 2],
        habits[POPULARITY, 1] == _NAMES,
        companions[:1] == companions[1],
    ]
    return Features(x, np.concatenate(steps, dtype=np.float32))


def _of_visited(seen: Visited, length: Any) -> Floats:
    recency, share = seen.recency, seen.visits / np.take(length, seen.step)
    columns = [recency >= 0, recency == 0, recency == 1, recency, seen.distance, seen.visits, share, *seen[5:]]
    own = np.array(columns, np.float32)
    np.log1p(own[3:6], out=own[3:6])
    return own


def _of_moment(moment: Moment) -> Floats:
    length = moment.length
    plain = [length >= 0, length == 0, length == 1, length == 2, (length < 9) * (length % 2), 1 / (length + 1)]
    plain += [moment.stays / (length + 1), moment.returns / (length + 1), moment.depth, moment.backoff, moment.whole]
    counts = [length, moment.distinct, moment.run, moment.visits, moment.support]
    rows = np.array([*plain, *counts], np.float32).reshape(len(plain) + len(counts), -1)
    np.log1p(rows[len(plain) :], out=rows[len(plain) :])
    return rows
