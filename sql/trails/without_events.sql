{# Drops the events at the `chosen` states, or only those that repeat the one before. A trail with none left goes. #}
{% set kept = "not is_chosen[states[i]]" ~ (" or i = 1 or states[i] != states[i - 1]" if only_repeats else "") %}
select
    user_id, session_id, part, start_time, end_time, list_select(states, places) as states, weight,{{ " tag," if tagged }}
{% for name in carried %}
    list_select(each_{{ name }}, places) as each_{{ name }},
{% endfor %}
    source_rows{{ " - len(states) + len(places)" if row_is_event }} as source_rows
from (
    select *, list_filter(range(1, len(states) + 1), lambda i: {{ kept }}) as places
    from {{ trails }}, (select list(value order by id) as is_chosen from {{ chosen }})
)
where len(places) > 0
