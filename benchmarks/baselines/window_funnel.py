"""The counts of a funnel, by ClickHouse in this process. usage: window_funnel.py LOG.parquet SECONDS STEP..."""

import sys

import chdb

log, seconds, *steps = sys.argv[1:]
conditions = ", ".join(f"page = '{step}'" for step in steps)
levels = f"""
    select windowFunnel({seconds})(toDateTime(ts), {conditions}) as level
    from file('{log}', Parquet, 'user_id String, ts DateTime64(6), page String')
    where page in {tuple(steps)}
    group by user_id
"""
counts = ", ".join(f"countIf(level >= {number})" for number, _ in enumerate(steps, 1))
print(chdb.query(f"select {counts} from ({levels})", "TSV"))
