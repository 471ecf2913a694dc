"""A trail's own past, against plain Python, and the linear adjustment by it."""

import random

import numpy as np
import pytest

from trailchain.engine.smoothing.own_past import FOLLOWERS, REMEMBERED, GoingBack, OwnPast

STATES = 40


def end_to_end(trails):
    return np.array([state for trail in trails for state in [*trail, 0]])


def visited_by_hand(past):
    earlier = [place for place in range(len(past) - 1) if past[place] == past[-1]][::-1][:FOLLOWERS]
    last = {state: place for place, state in enumerate(past)}
    latest = sorted(last.values(), reverse=True)[:REMEMBERED]
    if earlier and last[past[earlier[0] + 1]] not in latest:
        latest[-1] = earlier[0] + 1
    for recency, last_seen in enumerate(latest):
        state = past[last_seen]
        came_from = past[: past.index(past[-1])][-1:]
        again = bool(earlier) and past[earlier[0] + 1] == state
        repeats = again + (again and earlier[0] > 0 and past[earlier[0] - 1] == past[-2])
        followed = sum(past[place + 1] == state for place in earlier)
        distance, visits = len(past) - 1 - last_seen, past[: last_seen + 1].count(state)
        yield state, recency, distance, visits, state == past[0], [state] == came_from, followed, repeats


@pytest.mark.parametrize("states", [1, 3, 30])
def test_visited_states_are_those_of_plain_python(states):
    rng = random.Random(states)
    trails = [[rng.randint(1, states) for _ in range(rng.choice([1, 2, 5, 90]))] for _ in range(30)]
    pasts = [trail[:place] for trail in trails for place in range(len(trail) + 1)]
    found = OwnPast(end_to_end(trails)).visited(np.arange(len(pasts)))
    expected = [(step, *row) for step, past in enumerate(pasts) for row in visited_by_hand(past)]
    assert sorted(zip(*(column.tolist() for column in found), strict=True)) == sorted(expected)


def walk(back, steps=20_000):
    """Uniform steps, of which the share `back` returns to the state before."""
    rng, trails = random.Random(0), []
    for _ in range(steps // 200):
        trail = [1, 2]
        while len(trail) < 200:
            trail.append(trail[-2] if rng.random() < back else rng.randint(1, STATES))
        trails.append(trail)
    return end_to_end(trails)


def held_out_gain(states, weight=1.0, **options):
    steps = np.arange(len(states))
    going_back = GoingBack.of(states, steps, lambda at, _: np.full(len(at), 1 / (STATES + 1)), **options)
    fitted = steps < len(steps) // 2
    return (going_back.base_bits - going_back.bits(going_back.fit(fitted * weight)))[~fitted].mean()


@pytest.mark.parametrize("by_chance", [False, True])
def test_a_planted_back_button_gains_what_it_should(by_chance):
    same, other = 0.3 + 0.7 / STATES, 0.7 / STATES
    truth = np.log2(STATES + 1) + same * np.log2(same) + (STATES - 1) * other * np.log2(other)
    assert held_out_gain(walk(0.3), by_chance=by_chance) == pytest.approx(truth, abs=0.08)
    assert abs(held_out_gain(walk(0), by_chance=by_chance)) < 0.02


def test_certain_returns_do_not_diverge_and_the_scale_of_weights_does_not_matter():
    states = walk(1)
    assert 5 < held_out_gain(states) < np.log2(STATES + 1)
    assert held_out_gain(states, 1e9) == pytest.approx(held_out_gain(states))
    assert held_out_gain(states, 0) == pytest.approx(0, abs=1e-9)
