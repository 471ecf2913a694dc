"""The sweep's log-likelihoods in Polars, tuned: categorical codes, one sort, and each order rolled up from the last."""

import itertools
import sys

import polars as pl

log, top = sys.argv[1], int(sys.argv[2])
codes = {name: pl.col(name).cast(pl.Categorical(pl.Categories(name))).to_physical() for name in ("user_id", "page")}
visits = pl.scan_parquet(log).select("ts", **codes).with_columns(pl.col("page") + 1).collect().sort("user_id", "ts")


def page_before(steps: int) -> pl.Expr:
    return pl.col("page").shift(steps, fill_value=0) * (pl.col("user_id").shift(steps) == pl.col("user_id")).fill_null(
        False
    )


def entropy_sum(table: pl.DataFrame) -> float:
    return (table["n"] * table["n"].log()).sum()


back = [f"back_{steps}" for steps in range(top + 1)]
is_last = pl.col("user_id").ne_missing(pl.col("user_id").shift(-1))
clicks = visits.select(*(page_before(steps).alias(name) for steps, name in enumerate(back)), is_last=is_last)
exits = clicks.filter("is_last").select(pl.col(back[0]) * 0, *(pl.col(a).alias(b) for a, b in itertools.pairwise(back)))
table = pl.concat([clicks.drop("is_last"), exits]).group_by(back).len("n")
del visits, clicks, exits
for order in reversed(range(top + 1)):
    contexts = table.group_by(back[1 : order + 1] or pl.lit(0)).agg(pl.sum("n"))
    print(order, entropy_sum(table) - entropy_sum(contexts))
    if order:
        table = table.group_by(back[:order]).agg(pl.sum("n"))
