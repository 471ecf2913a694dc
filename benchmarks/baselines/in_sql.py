"""The sweep's log-likelihoods in everyday DuckDB SQL: LAG over the page names, then one query for each order."""

import sys

import duckdb

log, top = sys.argv[1], int(sys.argv[2])
duckdb.execute("set enable_progress_bar = false; set preserve_insertion_order = false")
back = [f"back_{steps}" for steps in range(1, top + 1)]
lags = [
    f"lag(page, {steps}) over (partition by user_id order by ts nulls last) as {name}"
    for steps, name in enumerate(back, 1)
]
duckdb.execute(
    f"""create table clicks as
        with log as (from read_parquet($log))
        select {", ".join(["page", *lags])}
        from (from log union all by name select distinct user_id from log)""",
    {"log": log},
)
for order in range(top + 1):
    history = ", ".join(["0 + 0", *back[:order]])
    [(value,)] = duckdb.execute(f"""
        select sum(n * ln(share))
        from (select count(*) as n, n / sum(n) over (partition by {history}) as share
              from clicks group by page, {history})
    """).fetchall()
    print(order, value)
