{# The distinct trails up to their first goal, of a share of all, and how many of their copies reach it. #}
with placed as (
    select
        states,
        least({% for goal in goals %}list_position(states, {{ goal }}){{ ", " if not loop.last }}{% endfor %}) as place,
{% if share < 1 %}
        floor(weight * {{ share }}::double + hash(user_id, session_id, part) / 2 ** 64) as weight
{% else %}
        weight
{% endif %}
    from {{ trails }}
)

select
    states[:coalesce(place - 1, len(states))] as states,
    sum(weight)::double as copies,
    sum(if(place is null, 0, weight))::double as reached
from placed
where weight > 0 and place is distinct from 1
group by 1
order by 1
