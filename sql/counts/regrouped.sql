{# Adds up count tables whose states get new numbers. A part's `mapping` is a table of (old number, new number). #}
select {% for name in columns %}{{ name }}::{{ state_type }} as {{ name }}, {% endfor %}fold::utinyint as fold, sum(n)::bigint as n
from (
{% for part in parts %}
    select
{% for name in columns %}
        new_{{ name }}.value as {{ name }},
{% endfor %}
        (fold + {{ part.turn }}) % {{ folds }} as fold,
        n
    from {{ part.counts }}
{% for name in columns %}
    join {{ part.mapping }} as new_{{ name }} on new_{{ name }}.id = {{ name }}
{% endfor %}
{{ "    union all" if not loop.last }}
{% endfor %}
)
group by all
