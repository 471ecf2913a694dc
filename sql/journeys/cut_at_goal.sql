{# Each trail up to its first goal. `value` is for all its copies, as a decimal so that sums of it never vary. #}
with placed as (
    select *, least({% for goal in goals %}list_position(states, {{ goal }}){{ ", " if not loop.last }}{% endfor %}) as place
    from {{ trails }}
)

select
    user_id, session_id, part, weight,
{% if valued %}
    (coalesce(each_event_value[place], 0) * weight)::decimal(38, 12) as value,
{% endif %}
    states[:coalesce(place, len(states))] as states
from placed
