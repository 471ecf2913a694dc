{% import "journeys/funnels/macros.sql" as m %}
{# The `top` states that follow each step in the sampled trails that stop there, and the number of those trails. #}
select level, state, sum(weight)::bigint as n, sum(n) over (partition by level)::bigint
from (
    select
        level, weight,
        coalesce(states[[{% for _ in shares %}place_{{ loop.index }}, {% endfor %}][level] + 1], 0) as state
    from ({{ m.examined(progress, trails, shares) }})
    where level <= {{ shares | length }}
)
group by level, state
qualify row_number() over (partition by level order by n desc, state) <= {{ top }}
order by level, n desc, state
