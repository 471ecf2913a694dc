{# The `top` paths that meet a condition, numbered from 0. Equal counts go in the order of their states. #}
select row_number() over (order by n desc, {{ order | join(", ") }}) - 1 as item, * exclude (n)
from (
    select {{ columns | join(", ") }}, sum(weight) as n from {{ tallied }} where {{ listed }}
    group by all
    order by n desc, {{ order | join(", ") }}
    limit {{ top }}
)
