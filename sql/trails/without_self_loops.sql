select
    user_id, session_id, part, start_time, end_time, visits as states, weight,
    source_rows{{ " - %s + %s" % (d.length("states"), d.length("visits")) if row_is_event }} as source_rows
from (select *, {{ d.without_repeats("states") }} as visits from {{ trails }}) as trails
