-- Each state is left as often as it is reached.
select state
from (
    select h1 as state, n from {{ counts }}
    union all
    select next as state, -n from {{ counts }}
) as steps
group by state
having sum(n) <> 0
