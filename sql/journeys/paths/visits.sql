{# A row for each visit to the anchor. s1 is the anchor, s2 … lead away from it, and 0 is the trail's edge or beyond.
   On the way to `goals`, a path that does not get there within `length` has s1 = 0, and s2 = 1 if it does later. #}
{% macro among(state, states) %}{{ state }} in ({{ states | join(", ") }}){% endmacro %}
with visits as (
    select
        {{ side }} as side, weight, states, {{ "each_event_time as times, " if timed }}len(states) as size,
{% if goals %}
        list_filter(range(1, size + 1), lambda i: {{ among("states[i]", goals) }})[-1] as last_goal,
{% endif %}
{% if anchors == [0] %}
        {{ 0 if forward else "size + 1" }} as place
{% elif anchors %}
        unnest(list_filter(range(1, size + 1), lambda i: {{ among("states[i]", anchors) }})) as place
{% else %}
        unnest(range(1, size + 1)) as place
{% endif %}
    from {{ trails }}
{% if anchors and anchors != [0] and anchors | length < 20 %}
    where {% for state in anchors %}{{ " or " if not loop.first }}list_contains(states, {{ state }}){% endfor %}

{% endif %}
)

select
    side,
    weight,
{% if goals %}
    {# A slice would copy the whole trail for each visit. #}
    case
{% for away in range(1, length) %}
        when {{ among("states[place + %d]" % away, goals) }} then {{ away }}
{% endfor %}
    end as far,
    if(far is null, 0, states[place]) as s1,
    if(far is null, coalesce(last_goal > place, false)::integer, states[place + 1]) as s2,
{% for away in range(2, length) %}
    if(far >= {{ away }}, states[place + {{ away }}], 0) as s{{ away + 1 }},
{% endfor %}
    {{ "times[place + far] - times[place]" if timed else "null" }} as elapsed
{% elif forward %}
{% for away in range(length) %}
    coalesce(states[place + {{ away }}], 0) as s{{ away + 1 }},
{% endfor %}
    {{ "times[least(place + %d, size)] - times[greatest(place, 1)]" % (length - 1) if timed else "null" }} as elapsed
{% else %}
{% for away in range(length) %}
    coalesce(states[greatest(place - {{ away }}, 0)], 0) as s{{ away + 1 }},
{% endfor %}
    {{ "times[least(place, size)] - times[greatest(place - %d, 1)]" % (length - 1) if timed else "null" }} as elapsed
{% endif %}
from visits
