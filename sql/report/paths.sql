{# Trails of numbered states, back in the form in which a log arrives. #}
select
    user_id, session_id, part, null::bigint as start_time, null::bigint as end_time,
    list_select(names, states) as states, weight, 1::bigint as source_rows, null::varchar as dropped
from {{ trails }}, (select list(value order by id) as names from {{ labels }})
