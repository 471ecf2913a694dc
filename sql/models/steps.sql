{# The trails end to end, each closed by the reset state, in the order of their table. There the carried columns are null. #}
select
{% for name in carried %}
    unnest(each_{{ name }}) as {{ name }},
{% endfor %}
    unnest(list_append(states, {{ reset }})) as state{{ ", weight::bigint as weight" if weighted }}
from {{ trails }}
{% if shards > 1 %}
where hash(states) % {{ shards }} = {{ shard }}
{% endif %}
