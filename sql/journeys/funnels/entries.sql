{# Each trail as the times at which it takes the first step. One that did so before the log began enters again. #}
select
    user_id, session_id, part, weight,
    list_filter(each_event_time, lambda time, i: states[i] in ({{ states | join(", ") }})) as each_event_time
from {{ trails }}
