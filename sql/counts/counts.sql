{# The count table, from histories built with LAG. counts/counts_packed.sql is DuckDB's faster spelling. #}
{% set key %}{% for back in range(1, order + 1) %}h{{ back }}, {% endfor %}next, fold{% endset %}
with steps as (
    {{ d.steps(trails, order, reset) | trim | indent }}
)

select {{ key }}, cast(sum(weight) as bigint) as n
from steps
group by {{ key }}
