{# DuckDB's faster spelling of counts/counts.sql: histories are shifted slices of the padded trail, and are grouped
   as packed words. #}
with padded as (
    select
        list_concat({{ ([0] * order) | literal }}::{{ state_type }}[], states, [0::{{ state_type }}]) as padded,
        len(states) + 1 as steps,
        fold,
        weight
    from {{ trails }}
),

steps as (
    select
{% for back in range(order + 1) %}
        unnest(padded[{{ order + 1 - back }}:steps + {{ order - back }}]) as {{ "h%d" % back if back else "next" }},
{% endfor %}
        fold,
        weight
    from padded
)

select
    {{ d.packed(fields) | indent }}
    {{ "sum(weight)::bigint" if weighted else "count(*)" }} as n
from steps
group by all
