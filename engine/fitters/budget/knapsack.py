"""The multiple-choice knapsack with small weights, solved exactly in time that does not depend on the budget."""

from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints, join_columns

TIE = 1e-11  # totals this close, relative to the values that differ, are equal


@dataclass(frozen=True)
class Knapsack:
    """Chooses a weight from 0 to K for each item, to earn `values[weight, item]`, which never falls as weight rises.

    The steps along the items' concave hulls are listed by falling value per weight. Every prefix of that list is
    the best choice for its own total weight, `spent`.
    """

    values: Floats
    item: Ints
    before: Ints
    after: Ints
    spent: Ints

    @classmethod
    def of(cls, values: Floats) -> "Knapsack":
        weights = np.arange(len(values))[:, None]
        item = np.arange(values.shape[1])
        weight, limit = np.zeros(len(item), np.int64), np.full(len(item), np.inf)
        steps = []
        for _ in values:
            slopes = (values[:, item] - values[weight, item]) / np.maximum(weights - weight, 1)
            after, slope = slopes.argmax(axis=0), slopes.max(axis=0)
            limit = np.minimum(slope, limit)  # rounding must not put an item's later step first
            rising = slope > 0
            steps.append((item[rising], weight[rising], after[rising], limit[rising]))
            item, _, weight, limit = steps[-1]
        item, before, after, slope = join_columns(steps)
        order = np.argsort(-slope, kind="stable")
        return cls(values, item[order], before[order], after[order], np.cumsum((after - before)[order]))

    @property
    def useful(self) -> int:
        """The budget past which nothing more is earned."""
        return int(self.spent.max(initial=0))

    def solve(self, budget: int) -> Ints:
        """Each item's weight in the best choice within the budget; among equals, in the lightest."""
        budget = min(budget, self.useful)
        taken = int(np.searchsorted(self.spent, budget, side="right"))
        weight = np.zeros(self.values.shape[1], np.int64)
        np.maximum.at(weight, self.item[:taken], self.after[:taken])
        if slack := budget - int(weight.sum()):
            items = _candidates(self.values, weight)
            weight[items] = _best_changes(self.values[:, items], weight[items], slack)
        return weight


def _candidates(values: Floats, weight: Ints) -> Ints:
    """The items that an optimum may need to change.

    Changes to a hull solution whose weights cancel earn nothing, so some optimum has no such subset. That leaves it
    fewer than 2K changes, and each may as well be one of the 2K best of its size.
    """
    top = len(values) - 1
    chosen = []
    for change in (*range(-top, 0), *range(1, top + 1)):
        items = np.flatnonzero((weight + change >= 0) & (weight + change <= top))
        loss = values[weight[items], items] - values[weight[items] + change, items]
        chosen.append(items[np.argpartition(loss, 2 * top)[: 2 * top]] if len(items) > 2 * top else items)
    return np.unique(np.concatenate(chosen))


def _best_changes(values: Floats, weight: Ints, slack: int) -> Ints:
    """The classic dynamic programme, over the net change of weight. Fewer than 2K changes keep it within ±K²."""
    top = len(values) - 1
    centre = top * top + top
    size = 2 * centre + 1
    gains = values - values[weight, np.arange(len(weight))]
    best = np.full(size + 2 * top, -np.inf)  # with a margin of K at each end
    best[top + centre] = 0
    choices = np.empty((len(weight), size), np.int8)
    earlier = np.arange(size) + top - np.arange(top + 1)[:, None]
    for item, own in enumerate(weight):
        options = best[earlier + own] + gains[:, item, None]
        choices[item], best[top:-top] = options.argmax(axis=0), options.max(axis=0)
    allowed = best[top + centre : top + centre + slack + 1]
    place = centre + int(np.argmax(allowed >= allowed.max() * (1 - TIE) - TIE))
    chosen = np.empty_like(weight)
    for item in reversed(range(len(weight))):
        chosen[item] = choices[item, place]
        place -= int(chosen[item] - weight[item])
    return chosen
