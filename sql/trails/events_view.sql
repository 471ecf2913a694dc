{# The trails as users see them, with a row for each event. #}
select
    trail,
    position,
    label as state,
    make_timestamp({{ "event_time" if "event_time" in carried else "null::bigint" }}) as time,
    user_id,
    session_id,
    part,
    weight
{% if tagged %}
    , tag
{% endif %}
{% for name, own in carried.items() if name != "event_time" %}
    , {{ name }} as {{ own | identifier }}
{% endfor %}
from (
    select
        trail, user_id, session_id, part, weight,{{ " tag," if tagged }}
{% for name in carried %}
        unnest(each_{{ name }}) as {{ name }},
{% endfor %}
        generate_subscripts(states, 1) as position,
        unnest(states) as id
    from (select *, row_number() over (order by user_id, session_id, part) as trail from {{ trails }})
) as events
join {{ labels }} as labels using (id)
