{# The `most` commonest paths that several users took, numbered from 0, and how many such `candidates` there are.
   A path less its last state, its `parent`, must be among the `shorter` ones, and so must the path less its first. #}
{% set last = columns[-1] %}
with counted as (
    select
        {{ "shorter.item" if shorter else "-1" }} as parent,
        runs.{{ last }},
        sum(weight)::bigint as n,
        sum(if(converts, weight, 0))::bigint as converted
    from {{ runs }} as runs
{% if shorter %}
    join {{ shorter }} as shorter using ({{ columns[:-1] | join(", ") }})
{% endif %}
    group by 1, 2
    having min(first_walker) < max(last_walker)
),

paths as (
{% if shorter %}
    select counted.*{% for column in columns[:-1] %}, head.{{ column }}{% endfor %}

    from counted
    join {{ shorter }} as head on head.item = counted.parent
    semi join {{ shorter }} as tail on tail.{{ columns[-2] }} = counted.{{ last }}
{% for column in columns[1:-1] %}
        and tail.{{ columns[loop.index0] }} = head.{{ column }}
{% endfor %}
{% else %}
    from counted
{% endif %}
),

ranked as (
    select
        *,
        count(*) over () as candidates,
{% if columns | length == 1 %}
        s1 = 0 as foremost
{% elif columns | length == 2 %}
        {# However rare a state is, it keeps its commonest way out and its commonest way in. #}
        1 in (
            row_number() over (partition by s1 order by n desc, s2), row_number() over (partition by s2 order by n desc, s1)
        ) as foremost
{% else %}
        false as foremost
{% endif %}
    from paths
    order by foremost desc, n desc, parent, {{ last }}
    limit {{ most }}
)

select row_number() over (order by parent, {{ "foremost desc, " if not shorter }}n desc, {{ last }}) - 1 as item, * exclude (foremost)
from ranked
