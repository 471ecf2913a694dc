{# Journeys by their goal, which is null for those that reach none. Direct ones have no earlier step. #}
select
    case when converts then states[-1] end as goal,
    sum(weight)::bigint as journeys,
    sum(len(states) * weight)::bigint as events,
    sum(value)::double as value,
    sum(weight * (converts and len(states) = 1)::integer)::bigint as direct,
    sum(if(len(states) = 1, value, 0))::double as direct_value,
    sum(weight * doubled::integer)::bigint as doubled
from {{ journeys }}
group by all
