{# For each goal, its events and the trails that reach it before any other. #}
with reached as (
    select list_filter(states, lambda state: state in ({{ goals | join(", ") }})) as goals, weight
    from {{ trails }}
    where list_has_any(states, {{ goals | list }})
)

select goal, sum(weight)::bigint as events, sum(weight * (place = 1)::integer)::bigint as trails
from (select unnest(goals) as goal, generate_subscripts(goals, 1) as place, weight from reached)
group by goal
