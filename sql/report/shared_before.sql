{# The states that several users visited at some time before a goal. #}
select state
from (
    select first_walker, last_walker, unnest(list_distinct(states[:last_goal - 1])) as state
    from {{ walkers }}
    where last_goal > 1
)
group by state
having min(first_walker) < max(last_walker)
