{# The `top` paths that meet a condition, numbered from 0. Equal counts go in the order of their states.
   If they are `distinct` in the tally, they need no adding up. #}
select row_number() over (order by n desc, {{ order | join(", ") }}) - 1 as item, * exclude (n)
from (
    select {{ columns | join(", ") }}, {{ "weight" if distinct else "sum(weight)" }} as n from {{ tallied }} where {{ listed }}
    {{ "group by all" if not distinct }}
    order by n desc, {{ order | join(", ") }}
    limit {{ top }}
)
