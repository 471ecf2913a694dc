{# For each rule and state, the conversions and the value that it gets. `seen` gives the whole to each state on the
   way, and `effect` shares it among them by their removal effects. #}
{% set rules = {"seen": "unnest(distinct_states)", "first_touch": "touched[1]", "last_touch": "touched[-1]", "linear": "unnest(touched)"} %}
with converted as materialized (
    select
        states[:-2] as touched, list_sort(list_distinct(touched)) as distinct_states,
        sum(weight) as copies, sum(value) as value
    from {{ journeys }}
    where converts and len(states) > 1
    group by all
),

shares as (
{% for rule, state in rules.items() %}
    select '{{ rule }}' as rule, {{ state }} as state, {{ "1 / len(touched)" if rule == "linear" else 1 }} as share, copies, value
    from converted
    union all
{% endfor %}
    select 'effect', unnest(distinct_states), unnest(own) / list_sum(own), copies, value
    from (
        select converted.*, list_select(effects, distinct_states) as own
        from converted, (select list(effect order by state) as effects from {{ effects }})
        where value != 0
    )
)

select
    rule, state,
    sum((copies * share)::decimal(38, 12))::double as conversions,
    sum(if(share = 1, value, (value * share::double)::decimal(38, 12)))::double as value
from shares
group by all
