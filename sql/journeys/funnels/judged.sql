{# The progress of the trails that have time to finish. With `cut`, a step past the horizon is not reached. #}
select *
{% if cut %}
replace (1{% for k in range(2, steps + 1) %} + coalesce(time_{{ k }} - time_1 <= {{ horizon }}, false)::integer{% endfor %} as level)
{% endif %}
from {{ progress }}
{% if horizon is not none %}
where time_1 between {{ first }} and {{ end - horizon }}
{% endif %}
