{# The states that only one user visited. #}
select state
from (select unnest(states) as state, first_walker, last_walker from {{ walkers }})
group by state
having min(first_walker) = max(last_walker)
