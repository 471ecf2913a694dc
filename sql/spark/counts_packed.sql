{# counts/counts.sql with the columns packed into words, which are quicker to group and smaller to send back. #}
with steps as (
    {{ d.steps(trails, order, reset) | trim | indent }}
)

select {{ d.packed(fields) }} cast(sum(weight) as bigint) as n
from steps
group by all
