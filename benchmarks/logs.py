"""Large synthetic click logs: (user_id, ts, page) in time order, with popular and rare pages and memory of order 3."""

import sys
from pathlib import Path

import duckdb

from benchmarks.harness import run, work_file

# Each step takes one of a few links. Which links are on offer depends on the last one to three pages.
WALKS = """
with recursive walk(visitor, step, page, before, earlier) as (
    select range, 0, floor(pow({states} + 1, hash(range % 300, 'entry') / 2 ** 64))::int, 0, 0 from range({visitors})
    union all
    select
        visitor, step + 1,
        least(floor(pow({states} + 1, hash(concat_ws(' ',
            page,
            if(draw % 3 > 0, before, -1),
            if(draw % 3 > 1, earlier, -1),
            bit_count(xor(draw >> 8, (draw >> 8) + 1))
        )) / 2 ** 64))::int, {states}),
        page, before
    from (select *, hash(visitor * 1000003 + step) as draw from walk)
    where (draw >> 32) % {length} > 0
)
select
    md5(visitor::varchar)[:16] as user_id,
    timestamp '2025-01-01' + to_seconds(hash(visitor) % 2592000 + 15 * step) as ts,
    '/pages/' || page as page
from walk
order by ts
"""


def click_log(events: int, states: int, length: int, suffix: str = "parquet") -> Path:
    """About `events` events in trails of mean `length`. It is written once, by a process of its own."""
    path = work_file(f"clicks-{events}-{states}-{length}.{suffix}")
    if not path.exists():
        run([sys.executable, "-m", "benchmarks.logs", path, events, states, length])
    return path


if __name__ == "__main__":
    target = Path(sys.argv[1])
    events, states, length = map(int, sys.argv[2:])
    draft = target.with_name(f"draft-{target.name}")
    db = duckdb.connect(config={"temp_directory": str(work_file("spill"))})
    db.execute(f"copy ({WALKS.format(visitors=events // length, states=states, length=length)}) to '{draft}'")
    draft.replace(target)
