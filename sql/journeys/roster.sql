select member, any_value(unit) as unit, any_value(cohort) as cohort, any_value(weight) as weight
from {{ members }}
group by member
order by member
