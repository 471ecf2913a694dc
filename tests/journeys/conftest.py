import random

import pandas as pd
import pytest


class Walks:
    """Seeded logs from chains of known order."""

    def chain(self, seed, states=5, order=1, end=0.2, sharpness=2):
        """A function from a trail so far to the weights of each state and of the end."""
        rng, rows = random.Random(seed), {}

        def weights(trail):
            key = tuple(trail[-order:])
            if key not in rows:
                row = [0.02 + rng.random() ** sharpness for _ in range(states)]
                rows[key] = [*row, sum(row) * end / (1 - end) * bool(trail)]
            return rows[key]

        return weights

    def trails(self, rng, chain, number):
        return [self._trail(rng, chain) for _ in range(number)]

    def _trail(self, rng, chain):
        trail = []
        while True:
            weights = chain(trail)
            [state] = rng.choices(range(len(weights)), weights)
            if state == len(weights) - 1:
                return trail
            trail.append(f"s{state}")

    def events(self, users, **columns):
        """A frame from {user: trails}."""
        rows = [
            (str(user), str(session), state)
            for user, trails in users.items()
            for session, trail in enumerate(trails)
            for state in trail
        ]
        frame = pd.DataFrame(rows, columns=["user_id", "session_id", "page"])
        return frame.assign(ts=pd.Timestamp("2024-03-01") + pd.to_timedelta(frame.index, "ms"), **columns)


@pytest.fixture(scope="session")
def walks():
    return Walks()
