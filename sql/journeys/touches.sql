{# First-touch, last-touch and linear credit, by state and replicate. #}
{% set measures = {"conversions": "copies", "signed": "weight", "value": "value" if valued else 0} %}
with converted as (
    select
        states[:-2] as touched, fold,
{% for name, amount in measures.items() %}
        {{ amount }}::decimal(38, 12) as whole_{{ name }},
        ({{ amount }} / (len(states) - 1))::decimal(38, 12) as part_{{ name }},
{% endfor %}
    from {{ replicates }}
    where len(states) > 1 and states[-1] in ({{ goals | join(", ") }})
),

shares as (
{% for state, size in [("touched[1]", "whole"), ("touched[-1]", "whole"), ("unnest(touched)", "part")] %}
    select {{ loop.index0 }} as rule, {{ state }} as state, fold{% for name in measures %}, {{ size }}_{{ name }} as {{ name }}{% endfor %} from converted
{{ "    union all" if not loop.last }}
{% endfor %}
)

select rule, state, fold{% for name in measures %}, sum({{ name }})::double as {{ name }}{% endfor %}

from shares
group by all
