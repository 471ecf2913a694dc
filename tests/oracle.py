"""Plain-Python answers that the engine is held to. Histories are tuples, oldest first; None is the reset state."""

import math
from collections import Counter, defaultdict


def steps(trails, order):
    """{(history, next): times seen}"""
    counts = Counter()
    for trail in trails:
        padded = [None] * order + list(trail) + [None]
        for place in range(order, len(padded)):
            counts[tuple(padded[place - order : place]), padded[place]] += 1
    return counts


def by_context(trails, order):
    contexts = defaultdict(Counter)
    for (history, following), n in steps(trails, order).items():
        contexts[history][following] = n
    return contexts


def log_likelihood(distributions):
    return sum(n * math.log(n / total) for c in distributions for total in [c.total()] for n in c.values())


def random_trails(rng, states, trails, longest=8):
    return [[f"s{rng.randrange(states)}" for _ in range(rng.randint(1, longest))] for _ in range(trails)]


def labelled(counts, with_folds=False):
    """The engine's Counts in the form that `steps` gives."""
    rows, table = counts.rows(), Counter()
    columns = [column.tolist() for column in (*reversed(rows.history), rows.next, rows.fold, rows.n)]
    for *history, following, fold, n in zip(*columns, strict=True):
        key = tuple(counts.labels[state] for state in history), counts.labels[following]
        table[(*key, fold) if with_folds else key] += n
    return table


def trails_of(trails):
    """The engine's Trails as sorted lists of labels, with a copy for each unit of weight."""
    rows = trails.db.execute(f"select states, weight from {trails.relation}")
    return sorted([trails.labels[state] for state in states] for states, weight in rows for _ in range(weight))
