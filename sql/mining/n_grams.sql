{# The commonest runs of `length` states. `first` and `last` are states that they must have, or 0. #}
select sum(weight)::bigint as n{% for place in range(length) %}, s{{ place }}{% endfor +%}
from (
    select
{% for place in range(length) %}
        unnest(states[{{ place + 1 }}:len(states) - {{ length - place - 1 }}]) as s{{ place }},
{% endfor %}
        weight
    from {{ trails }}
    where len(states) {{ "=" if whole else ">=" }} {{ length }}
)
where true
{% if first %}
    and s0 = {{ first }}
{% endif %}
{% if last %}
    and s{{ length - 1 }} = {{ last }}
{% endif %}
group by all
order by n desc{% for place in range(length) %}, s{{ place }}{% endfor +%}
limit {{ top }}
