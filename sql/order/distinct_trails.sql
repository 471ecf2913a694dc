{# Identical trails as one row, for a log with neither users nor times. #}
select
    null::varchar as user_id, null::varchar as session_id, min(part) as part, null::bigint as start_time,
    null::bigint as end_time, states, sum(weight)::bigint as weight, sum(source_rows)::bigint as source_rows
from {{ trails }}
group by states
