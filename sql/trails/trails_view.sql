{# The trails as users see them. #}
select
    user_id,
    session_id,
    part,
    make_timestamp(start_time) as start_time,
    make_timestamp(end_time) as end_time,
    list_select(names, states) as states,
    len(states) as length,
{% if tagged %}
    tag,
{% endif %}
{% for name, own in carried.items() %}
{% if name == "event_time" %}
    list_transform(each_event_time, lambda time: make_timestamp(time)) as event_times,
{% else %}
    each_{{ name }} as {{ "event_values" if name == "event_value" else own | identifier }},
{% endif %}
{% endfor %}
    weight
from {{ trails }}, (select list(label order by id) as names from {{ labels }} where id > 0)
