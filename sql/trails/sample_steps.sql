{# The trails end to end, each closed by the reset state, where the carried columns are null. #}
select
{% for name in carried %}
    unnest(each_{{ name }}) as {{ name }},
{% endfor %}
    unnest(list_append(states, 0))::integer as state
from {{ sample }}
