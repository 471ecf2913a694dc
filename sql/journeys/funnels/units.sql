{# How many of a unit's trails on a side reach each step, and how many of its trails on the `baseline` side do.
   Units that are alike in this are one row, with their `copies`. #}
{% set numbers = range(1, steps + 1) %}
with units as (
{% if one_each %}
    select
        side, copies,
{% for k in numbers %}
        (level >= {{ k }})::integer as reached_{{ k }}, 0 as baseline_{{ k }},
{% endfor %}
    from (select {{ side }} as side, level, sum(weight) as copies from {{ progress }} group by all)
{% else %}
    select
        side, 1 as copies,
{% for k in numbers %}
        count(*) filter (level >= {{ k }}) as reached_{{ k }},
{% if baseline is not none %}
        sum(if(side = {{ baseline }}, reached_{{ k }}, 0)) over (partition by user_id)::bigint as baseline_{{ k }},
{% endif %}
{% endfor %}
    from (select user_id, level, {{ side }} as side from {{ progress }})
    group by user_id, side
{% endif %}
)

select * exclude (copies), sum(copies)::bigint as copies from units group by all order by all
