{# For each state, the trails that visit it before any goal, and those of them that reach one. #}
select state, sum(weight)::bigint as trails, sum(weight * reached)::bigint as reached
from (
    select unnest(list_distinct(states)) as state, weight, (states[-1] in ({{ goals | join(", ") }}))::integer as reached
    from {{ members }}
)
group by state
