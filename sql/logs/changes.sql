{# The events in trails of several rows, and for each column the share of those trails in which it changes. #}
select coalesce(sum(events), 0){% for name in names %}, avg(changes_{{ loop.index }}::integer){% endfor +%}
from (
    select
        count(*) as events
{% for name in names %}
        , min(hash({{ name | identifier }})) != max(hash({{ name | identifier }})) as changes_{{ loop.index }}
{% endfor %}
    from (select *, {{ trail }} as _trail from {{ table }}{{ " limit %d" % rows if rows }})
    group by _trail
    having count(*) > 1
)
