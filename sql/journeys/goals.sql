{# Trails by their last state, when that is a goal. #}
select
    case when states[-1] in ({{ goals | join(", ") }}) then states[-1] end as goal,
    sum(weight)::bigint as trails,
    sum(len(states) * weight)::bigint as events,
    sum(weight * (len(states) = 1)::integer)::bigint as single,
    sum({{ "value" if valued else 0 }})::double as value
from {{ trails }}
group by all
order by all
