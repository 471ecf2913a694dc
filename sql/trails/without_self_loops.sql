select
    user_id, session_id, part, start_time, end_time, visits as states, weight,{{ " tag," if tagged is defined and tagged }}
{% if valued is defined and valued %}
    list_filter(event_values, lambda worth, i: i = 1 or states[i] != states[i - 1]) as event_values,
{% endif %}
    source_rows{{ " - %s + %s" % (d.length("states"), d.length("visits")) if row_is_event }} as source_rows
from (select *, {{ d.without_repeats("states") }} as visits from {{ trails }}) as trails
