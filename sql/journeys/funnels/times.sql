{# The time from the first step to each later one that a trail reaches. Steps are numbered from 0. #}
{% for k in range(2, steps + 1) %}
{{ "union all" if not loop.first }}
select {{ k - 1 }} as item, {{ side }} as side, took_{{ k }} as elapsed, weight from {{ progress }} where level >= {{ k }}
{% endfor %}
