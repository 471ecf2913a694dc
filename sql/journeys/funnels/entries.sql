{# Each trail as the times at which it takes the first step. One that did so before the log began enters again.
   If that step is the trail's start, it seems to at any event. #}
select
    user_id, session_id, part, weight,
{% if states %}
    list_filter(each_event_time, lambda time, i: states[i] in ({{ states | join(", ") }})) as each_event_time
{% else %}
    each_event_time
{% endif %}
from {{ trails }}
