{% if order %}
-- Each state is left as often as it is reached.
select state
from (
    select h1 as state, n from {{ counts }}
    union all
    select next as state, -n from {{ counts }}
) as steps
group by state
having sum(n) <> 0
{% else %}
-- Each trail ends once.
select sum(n) as surplus
from (
    select n from {{ counts }} where next is null
    union all
    select -weight from {{ trails }}
) as ends
having sum(n) <> 0
{% endif %}
