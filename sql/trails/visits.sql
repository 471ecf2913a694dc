select state, sum(weight)::bigint as visits
from (select unnest(states) as state, weight from {{ trails }})
group by state
