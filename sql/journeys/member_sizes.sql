select
    any_value(unit) as unit,
    any_value(cohort) as cohort,
    any_value(weight) as weight,
    sum(weight)::bigint as trails,
    sum(len(states) + 1)::bigint as steps
from {{ members }}
group by member
order by member
