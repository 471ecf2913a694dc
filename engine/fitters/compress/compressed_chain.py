"""The chain of one order with at most t distinct distributions."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trailchain.engine.base.arrays import Ints, group, run_starts, totals
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.ranges import check_whole
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import plural
from trailchain.engine.counts.tree import ContextTree, Level
from trailchain.engine.fitters.compress.solver import Compression, compress
from trailchain.engine.fitters.fitter import Fitted, Training
from trailchain.engine.models.assembly import ContextMap

LISTED_CONTEXTS = 5000  # in all, shared between the classes
SHOWN_WIDTH = 70
CANDIDATES = 8  # classes that are tried for each shorter context


def fit_compress(
    training: Training, *, order: int, distributions: int, time_limit: float = 60, seed: int = 0
) -> Fitted:
    check_whole("order", order, 1)
    check_whole("distributions", distributions, 1)
    check_whole("seed", seed, 0)
    if not isinstance(time_limit, Real) or not 0 < time_limit < math.inf:
        raise TrailchainError(f"--time-limit must be a finite number of seconds above 0, not {time_limit!r}.")
    tree = training.tree
    level = tree.levels[order]
    found = compress(level.context, level.next, level.n, int(distributions), time_limit, seed)
    classes = _describe(training, order, found.classes)
    fields = {
        "optimal": found.optimal,
        "upper_bound": found.upper_bound,
        "gap": found.gap,
        "timed_out": found.timed_out,
        "uncompressed_log_likelihood": level.log_likelihood,
        "classes": classes,
    }
    pools = _classes_by_order(tree, order, found.classes)
    kept = {k: np.ones(len(pool), np.bool_) for k, pool in pools.items()}
    pooling = (
        f"{plural(level.contexts, 'context')} of order {order} pooled into {plural(len(classes), 'distribution')}; "
        f"with one each, the log-likelihood would be {level.log_likelihood:,.1f}."
    )
    return Fitted(ContextMap(tree, kept, pools), fields, [f"{pooling} {_standing(found)}", _table(classes)])


def _classes_by_order(tree: ContextTree, order: int, classes: Ints) -> dict[int, Ints]:
    """Adds a class for each shorter context, which serves the histories that the log never showed in full.

    With distributions of their own, the shorter contexts would outnumber the classes many times over.
    """
    top = tree.levels[order]
    pooled = csr_array((top.n.astype(np.float64), (classes[top.context], top.next)))
    result = {order: classes}
    suffix: Ints = np.arange(top.contexts)
    steps = top.support
    for shorter in range(order - 1, 0, -1):
        suffix = tree.levels[shorter + 1].parent[suffix]
        pairs = group(suffix, classes)
        suffix, classes, steps = suffix[pairs.first_row], classes[pairs.first_row], pairs.total(steps)
        result[shorter] = _best_fitting(tree.levels[shorter], _commonest(suffix, classes, steps), pooled)
    return result


def _commonest(context: Ints, classes: Ints, steps: Ints) -> Ints:
    """A row for each rank: the class that serves most of each context's steps, the next, and so on."""
    ranked = classes[np.lexsort((-steps, context))]
    first = np.flatnonzero(run_starts(context))
    last = np.append(first[1:], len(context)) - 1
    candidates: Ints = ranked[np.minimum(first + np.arange(CANDIDATES)[:, None], last)]
    return candidates


def _best_fitting(level: Level, candidates: Ints, pooled: csr_array) -> Ints:
    """The candidate under which each context's steps are likeliest, after one step's worth of smoothing."""
    overall, support = pooled.sum(axis=0) / pooled.sum(), pooled.sum(axis=1)
    fits = []
    for candidate in candidates:
        serving = candidate[level.context]
        probability = (pooled[serving, level.next] + overall[level.next]) / (support[serving] + 1)
        fits.append(np.bincount(level.context, level.n * np.log(probability)))
    best: Ints = candidates[np.argmax(fits, axis=0), np.arange(level.contexts)]
    return best


def _standing(found: Compression) -> str:
    if found.optimal:
        return "This pooling is proved optimal."
    reason = "The --time-limit ran out before a proof" if found.timed_out else "A proof is out of reach"
    return f"{reason}, but no pooling can exceed {found.upper_bound:,.1f}, a gap of {found.gap:.2%}."


def _describe(training: Training, order: int, classes: Ints) -> list[dict[str, Any]]:
    """For each class, its size and its commonest contexts."""
    support, sizes = training.tree.levels[order].support, np.bincount(classes)
    steps, listed = totals(classes, support, len(sizes)), max(LISTED_CONTEXTS // len(sizes), 1)
    ranked = np.lexsort((-support, classes))
    starts = np.cumsum(sizes) - sizes
    histories = iter(_histories(training, order, ranked[np.arange(len(ranked)) - starts[classes[ranked]] < listed]))
    described = [
        {"steps": n, "contexts": size, "commonest_contexts": [next(histories) for _ in range(min(size, listed))]}
        for n, size in zip(steps.tolist(), sizes.tolist(), strict=True)
    ]
    return sorted(described, key=lambda item: -item["steps"])


def _histories(training: Training, order: int, contexts: Ints) -> list[list[str | None]]:
    """The labels of these contexts, oldest first, with a single reset standing for a trail's start."""
    labels = training.counts.labels
    columns = [[labels[state] for state in column] for column in training.tree.history_columns(order, contexts)]
    return [list(history[max(history.count(None) - 1, 0) :]) for history in zip(*columns, strict=True)]


def _table(classes: list[dict[str, Any]]) -> Table:
    columns = {name: [item[name] for item in classes] for name in ("steps", "contexts")}
    columns["commonest_contexts"] = [_in_a_line(item["commonest_contexts"], item["contexts"]) for item in classes]
    formats = {"steps": ",d", "contexts": ",d", "commonest_contexts": ""}
    return Table("The contexts that share each distribution", columns, formats)


def _in_a_line(histories: list[list[str | None]], contexts: int) -> str:
    names: list[str] = []
    for history in histories:
        name = " > ".join("(start)" if state is None else state for state in history)
        if names and len(", ".join([*names, name])) > SHOWN_WIDTH:
            break
        names.append(name)
    return ", ".join([*names, "…"] if len(names) < contexts else names)
