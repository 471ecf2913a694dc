select state, cast(sum(weight) as bigint) as visits
from (select {{ d.each("states") }} as state, weight from {{ trails }})
group by state
