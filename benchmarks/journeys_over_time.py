"""Exports of a shop whose journeys take time, and whose true rates are known."""

import numpy as np
import pandas as pd

START, DAYS = pd.Timestamp("2024-03-01"), 30
STEPS = ["product", "cart", "purchase"]
RELEASE = "if(ts < '2024-03-16', '1.0', '2.0')"
BROWSING = ["home", "search", "reviews", "deals"]
TO_CART, TO_PURCHASE = 0.6, 0.4


def chance_of_finishing(after_reviews: float = 0, in_b: float = 0) -> float:
    """From the first step to the last. Before the cart come two runs of browsing, of 1 to 2 pages and of 0 to 2."""
    miss = 1 - 1 / len(BROWSING)
    saw_reviews = 1 - (miss + miss**2) / 2 * (1 + miss + miss**2) / 3
    return TO_CART * (TO_PURCHASE + in_b + after_reviews * saw_reviews)


def journeys(
    seed: int,
    trails: int,
    *,
    pause: float = 0.001,
    under_way: bool = False,
    trails_each: int = 1,
    after_reviews: float = 0,
    in_b: float = 0,
) -> pd.DataFrame:
    """30 days of events. About `trails` begin in them, and with `under_way` as many in the 30 days before.

    Pauses have a mean of `pause` days. Users have `trails_each` on average, and differ in how readily they buy. The
    chance of buying from the cart is higher by `after_reviews` for trails that saw the reviews, and by `in_b` in arm B.
    """
    rng, trails = np.random.default_rng(seed), trails * (1 + under_way)
    user = rng.integers(0, trails // trails_each, trails) if trails_each > 1 else np.arange(trails)
    # Each trail takes some of these slots: two of browsing, product, two of browsing, cart, browsing, purchase.
    pages = rng.choice(np.array(BROWSING, object), (trails, 8))
    pages[:, [2, 5, 7]] = STEPS
    taken = rng.random((trails, 8)) < [1, 0.5, 1, 2 / 3, 0.5, TO_CART, 0.5, 1]
    taken[:, 4] &= taken[:, 3]
    saw_reviews = ((pages == "reviews") & taken)[:, :5].any(axis=1)
    chance = TO_PURCHASE + rng.choice([-0.2, 0.2], trails)[user] + after_reviews * saw_reviews + in_b * (user % 2)
    taken[:, 7] = taken[:, 5] & (rng.random(trails) < chance)
    days = (rng.exponential(pause, (trails, 8)) * taken).cumsum(axis=1)
    days -= days[:, :1] - rng.uniform(-DAYS * under_way, DAYS, (trails, 1))
    trail, slot = np.nonzero(taken & (days >= 0) & (days < DAYS))
    columns = {"user_id": user[trail], "session_id": trail, "page": pages[trail, slot]}
    times = START + pd.to_timedelta((days[trail, slot] * 86400e3).round(), "ms")
    return pd.DataFrame({**columns, "ts": times, "arm": np.where(user[trail] % 2, "B", "A")})
