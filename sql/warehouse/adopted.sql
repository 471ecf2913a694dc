select
{% for name in columns %}
    coalesce(label_{{ name }}.id, 0)::{{ state_type }} as {{ name }},
{% endfor %}
    fold::utinyint as fold,
    sum(case when n::double <> floor(n::double) or n is null then error('n must be a whole number') else n::bigint end)::bigint as n
from (select {{ columns | join(", ") }}, fold, n from {{ counts }}) as counts
{% for name in columns %}
left join {{ labels }} as label_{{ name }} on label_{{ name }}.value = counts.{{ name }}::varchar
{% endfor %}
group by all
