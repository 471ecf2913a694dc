"""The small network that gives f: a candidate's chance is multiplied by exp(f)."""

from typing import NamedTuple

import numpy as np

from trailchain.engine.base.arrays import Floats
from trailchain.engine.models.adaptive.features import Features

LINEAR = 2  # the first hidden units, which are not rectified
LARGEST = 15.0  # of f
FEW = 250  # more steps go through a slot at a time, so that the hidden units stay in the cache


class Activity(NamedTuple):
    """A pass through the network, with what its gradient needs."""

    f: Floats  # [slot, step]
    hidden: Floats  # [unit, slot, step]
    summary: Floats  # [feature, step]
    output: Floats  # [unit, step]


class Network(NamedTuple):
    """Each candidate goes through one hidden layer, whose biases and output weights depend on the step.

    They come from the step's own features and a hidden layer of those, which costs little as it is once a step.
    """

    hidden: Floats  # [unit, candidate feature]
    summary: Floats  # [summary unit, step feature]
    bias: Floats  # [unit, step feature or summary unit]
    output: Floats  # the same

    def f(self, features: Features) -> Floats:
        x, steps = features
        if steps.shape[1] <= FEW:
            return self.activity(x, steps).f
        _, bias, output = self._by_step(steps)
        return np.concatenate([self._through(x[:, slot, None], bias, output)[0] for slot in range(x.shape[1])])

    def scaled(self, factor: float) -> "Network":
        return self._replace(output=self.output * factor)

    def activity(self, x: Floats, steps: Floats) -> Activity:
        summary, bias, output = self._by_step(steps)
        return Activity(*self._through(x, bias, output), summary, output)

    def _by_step(self, steps: Floats) -> tuple[Floats, Floats, Floats]:
        summary = np.concatenate([steps, np.maximum(self.summary @ steps, 0)])
        return summary, self.bias @ summary, self.output @ summary

    def _through(self, x: Floats, bias: Floats, output: Floats) -> tuple[Floats, Floats]:
        hidden = (self.hidden @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])
        hidden += bias[:, None]
        np.maximum(hidden[LINEAR:], 0, out=hidden[LINEAR:])
        f = np.einsum("usn,un->sn", hidden, output)
        return np.maximum(np.minimum(f, LARGEST, out=f), -LARGEST, out=f), hidden

    def gradient(self, x: Floats, activity: Activity, slope: Floats) -> list[Floats]:
        """The gradient of a loss that has this slope by f. It overwrites the activity."""
        _, hidden, summary, output = activity
        features = self.summary.shape[1]
        by_output = np.einsum("usn,sn->un", hidden, slope)
        hidden[LINEAR:], hidden[:LINEAR] = hidden[LINEAR:] > 0, 1
        hidden *= slope
        hidden *= output[:, None]
        by_bias = hidden.sum(axis=1)
        by_summary = self.bias[:, features:].T @ by_bias + self.output[:, features:].T @ by_output
        return [
            hidden.reshape(len(hidden), -1) @ x.reshape(len(x), -1).T,
            (by_summary * (summary[features:] > 0)) @ summary[:features].T,
            by_bias @ summary.T,
            by_output @ summary.T,
        ]
