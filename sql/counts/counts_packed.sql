{# Histories are shifted slices of the padded trail. They are grouped as a few 63-bit words, each of which holds
   some of the columns as (name, shift, bits), so any number of states is exact at any order. #}
with padded as (
    select
        [{% for _ in range(order) %}0, {% endfor %}]::{{ state_type }}[] || states || [0::{{ state_type }}] as padded,
        len(states) + 1 as steps,
        fold,
        weight
    from {{ trails }}
),

steps as (
    select
{% for back in range(order + 1) %}
        unnest(padded[{{ order + 1 - back }}:steps + {{ order - back }}]) as {{ "h%d" % back if back else "next" }},
{% endfor %}
        fold,
        weight
    from padded
),

counted as (
    select
{% for word in words %}
        {% for name, shift, bits in word %}{{ " + " if not loop.first }}{{ name }}::bigint * {{ 2 ** shift }}{% endfor %} as word_{{ loop.index }},
{% endfor %}
        {{ "sum(weight)::bigint" if weighted else "count(*)" }} as n
    from steps
{% if shards > 1 %}
    where hash(next{{ ", h1" if order }}) % {{ shards }} = {{ shard }}
{% endif %}
    group by all
)

select
{% for word in words %}
{% set number = loop.index %}
{% for name, shift, bits in word %}
    ((word_{{ number }} >> {{ shift }}) & {{ 2 ** bits - 1 }})::{{ "utinyint" if name == "fold" else state_type }} as {{ name }},
{% endfor %}
{% endfor %}
{% if not folded %}
    0::utinyint as fold,
{% endif %}
    n
from counted
