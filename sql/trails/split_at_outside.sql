{# For logs that come as whole trails. A row is accounted for by its first piece. #}
select
    * exclude (edges, head, tail)
    replace (
        row_number() over (order by part, head) as part,
        states[head:tail] as states,
{% for name in carried %}
        each_{{ name }}[head:tail] as each_{{ name }},
{% endfor %}
        case when head = min(head) over (partition by part) then source_rows else 0 end as source_rows
    )
from (
    select *, unnest(edges[:-2]) + 1 as head, unnest(edges[2:]) - 1 as tail
    from (
        select
            *,
            [0] || list_filter(range(1, len(states) + 1), lambda i: list_contains({{ outside | literal }}::integer[], states[i]))
                || [len(states) + 1] as edges
        from {{ trails }}
    )
)
where head <= tail
