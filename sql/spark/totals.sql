select
    coalesce(sum(source_rows), 0),
    sum(size(states) * cast(weight as decimal(20, 0))),
    sum(cast(weight as decimal(20, 0))),
    min(start_time),
    max(end_time),
    max_by(size(states), size(states), 3),
    {{ "sum(ties)" if raw else 0 }},
    {{ "bit_count(bit_or(shiftleft(1, cast(%s %% %d as int))))" % (d.stable_hash(d.text("user_id")), folds) if raw else 0 }}
from {{ trails }}
