"""The chance of reaching a goal, beside gradient boosting, on every fifth trail of the public logs.

python -m benchmarks.chance [--alone] [LOG…]. It needs TRAILCHAIN_DATA and, unless --alone, scikit-learn. Times are CPU
seconds from trails in memory to a fitted model; the boosting's leave out building its features.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import trailchain as tc
from benchmarks.harness import public_log
from trailchain.engine.base.text import align
from trailchain.engine.models.goal.histories import Histories, before_goal
from trailchain.engine.models.goal.learning import learn_chance
from trailchain.engine.models.goal.names import with_goals
from trailchain.engine.models.goal.quality import GoalScore

SESSIONS = {"path": "hits", "user": "fullVisitorId", "state": "page.pagePath", "time": "time", "order_by": "hitNumber"}
GAZE = {"user": "viewer", "session": "image", "order_by": "fixation", "grid": "2x4", "screen": "800x600"}
Trails = list[list[str]]
Forecast = tuple[str, np.ndarray, np.ndarray, float]

SMALL_LOG = 20_000  # with fewer trails, each fifth is held out in turn
COUNTED_STATES = 250  # the commonest; boosting takes at most 255 categories


def logs() -> dict[str, tuple[str, dict[str, Any], str | int]]:
    """Each log's file, reading options and goal. A number is the goal's rank among the commonest states."""
    return {
        "sessions": ("ga_sessions_sample.parquet", SESSIONS | {"where": "type = 'PAGE'"}, "/ordercompleted.html"),
        "basket": ("ga_sessions_sample.parquet", SESSIONS | {"where": "type = 'PAGE'"}, "/basket.html"),
        "otto": ("otto_sample.jsonl", {"state": "type", "gap": "30m"}, "carts"),
        "gaze": ("osie_fixations.csv.gz", GAZE, 6),
        "flights": ("us_flights.ngram.gz", {}, "ATL"),
        "topics": ("wikispeedia.ngram.gz", {"map": public_log("wikispeedia_topics.csv")}, 5),
        "wikispeedia": ("wikispeedia.ngram.gz", {}, "United_States"),
        "msnbc": ("msnbc990928.seq.gz", {}, 8),
    }


def steps_of(trails: Trails, numbers: dict[Any, int], goal: int) -> tuple[Histories, np.ndarray]:
    """The histories before the goal, and whether each went on to it."""
    state = np.array([numbers.get(name, len(numbers)) for trail in trails for name in trail])
    events = np.array([len(trail) for trail in trails])
    before, reached = before_goal(state, events, [goal])
    kept = np.add.reduceat(before.astype(int), np.cumsum(events) - events)
    return Histories(state[before], kept[kept > 0]), np.repeat(reached, kept)


def features(histories: Histories, rank: np.ndarray) -> np.ndarray:
    """The last three states, the length and each state's count."""
    counted = min(int(rank.max()), COUNTED_STATES)
    table = np.empty((len(histories.state), 4 + counted), np.float32)
    for back in range(3):
        table[:, back] = np.minimum(rank[histories.facts[f"state{back + 1}"]], counted)
    table[:, 3] = histories.length
    for column in range(counted):
        table[:, 4 + column] = histories.running(1.0 * (rank[histories.state] == column))
    return table


def forecasts(training: Trails, held_out: Trails, goal: str, boosting: bool) -> Iterator[Forecast]:
    """Each model's name, its chances on the held-out steps, their outcomes, and its time."""
    read, goals = with_goals(tc.trails(training), goal)
    numbers = {label: number for number, label in enumerate(read.labels)}
    (seen, outcome), (unseen, truth) = (steps_of(part, numbers, goals[0]) for part in (training, held_out))
    yield "base rate", np.full(len(truth), outcome.mean()), truth, 0

    start = time.process_time()
    chance = learn_chance(read, goals)
    seconds = time.process_time() - start
    yield "trailchain", chance.along(unseen.state, unseen.events), truth, seconds
    if not boosting:
        return

    from sklearn.ensemble import HistGradientBoostingClassifier

    visits = np.bincount(seen.state, minlength=len(numbers) + 1)
    visits[0] = len(training)
    rank = np.argsort(np.argsort(-visits, kind="stable"))
    table, start = features(seen, rank), time.process_time()
    model = HistGradientBoostingClassifier(categorical_features=[0, 1, 2], random_state=0).fit(table, outcome)
    seconds = time.process_time() - start
    yield "boosting", model.predict_proba(features(unseen, rank))[:, 1], truth, seconds


def contest(file: str, options: dict[str, Any], goal: str | int, boosting: bool) -> Iterator[list[str]]:
    frame = tc.trails(public_log(file), **options).to_pandas()
    trails = sorted(states for states, copies in zip(frame.states, frame.weight, strict=True) for _ in range(copies))
    trails = [trails[place] for place in np.random.default_rng(0).permutation(len(trails))]
    if isinstance(goal, int):
        goal = Counter(state for trail in trails for state in trail).most_common(goal)[-1][0]
    folds = [
        forecasts([trail for place, trail in enumerate(trails) if place % 5 != fold], trails[fold::5], goal, boosting)
        for fold in range(5 if len(trails) < SMALL_LOG else 1)
    ]
    for runs in zip(*folds, strict=True):
        names, chances, truths, seconds = zip(*runs, strict=True)
        score = GoalScore.of(chance := np.concatenate(chances), np.concatenate(truths), np.ones(len(chance), int))
        figures = (score.bits, score.auc, score.calibration_error, np.mean(seconds))
        yield [goal, names[0], *(f"{figure:.4f}" for figure in figures)]


def main(names: list[str]) -> None:
    import scipy.special  # noqa: F401  # so that no fit's time includes it

    rows = [["log", "goal", "model", "bits", "AUC", "calibration error", "seconds"]]
    for name, log in logs().items():
        if name in names or not set(names) & set(logs()):
            rows += [[name, *row] for row in contest(*log, "--alone" not in names)]
    print(align(rows, [False] * 3 + [True] * 4))


if __name__ == "__main__":
    main(sys.argv[1:])
