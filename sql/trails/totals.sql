select
    coalesce(sum(source_rows), 0), sum(len(states) * weight::hugeint), sum(weight), min(start_time), max(end_time),
    max(len(states), 3), max(weight)
from {{ trails }}
