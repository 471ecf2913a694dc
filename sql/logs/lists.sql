select
    null::varchar as user_id,
    null::varchar as session_id,
    id + 1 as part,
    null::bigint as start_time,
    null::bigint as end_time,
    value as states,
    1::bigint as weight,
    1::bigint as source_rows,
    case when len(value) = 0 then 'no state' end as dropped
from {{ lists }}
