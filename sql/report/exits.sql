{# Where the trails that reach no goal end, commonest first, and all the visits to each of those states.
   The states at which one user alone ends are pooled as 0, last. #}
with endings as (
    select states[-1] as state, sum(weight) as trails, min(first_walker) < max(last_walker) as is_shared
    from {{ walkers }}
{% if goals %}
    where last_goal = 0
{% endif %}
    group by state
),

visits as (
    select state, sum(weight) as visits from (select unnest(states) as state, weight from {{ walkers }}) group by state
)

select if(is_shared, state, 0) as last_state, sum(trails)::bigint as ended, sum(visits)::bigint as visited
from endings join visits using (state)
group by last_state
order by last_state = 0, ended desc, last_state
