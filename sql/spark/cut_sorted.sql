{# Spark's faster spelling of trails/cut.sql, for logs with no referrer, outside state or weight. Events are gathered
   before the shuffle, so that it moves a row for each user and not for each event, and each list is sorted alone. #}
with users as (
    select
        user_id,
        session_id,
        sort_array(collect_list(struct(
            event_time,
{% for key in range(1, order_keys + 1) %}
            order_{{ key }} is null,
            order_{{ key }},
{% endfor %}
            position,
            state
        ))) as events
    from {{ events }}
    {# Spark sorts on the first eight bytes of the first key before it compares whole rows. #}
    group by xxhash64(user_id, session_id), user_id, session_id
),

{# Inside a lambda, events.state would be worked out again for each item. #}
measured as (
    select
        *,
        case when events[0].event_time is null then 0 else size(events) - size(array_distinct(events.event_time)) end as ties
{% if gap is not none %}
        , concat(array(0), filter(
            sequence(1, size(events)),
            i -> i = size(events) or get(events, i).event_time - events[i - 1].event_time > {{ gap }}
        )) as cuts
{% endif %}
    from users
)

{% if gap is none %}
select
    user_id, session_id, 1 as part, events[0].event_time as start_time, element_at(events, -1).event_time as end_time,
    events.state as states, 1 as weight, size(events) as source_rows, ties
from measured
{% else %}
select
    user_id, session_id, part, start_time, end_time, states, 1 as weight, size(states) as source_rows,
    case when part = 1 then ties else 0 end as ties
from measured
lateral view inline(transform(sequence(1, size(cuts) - 1), i -> struct(
    i,
    events[cuts[i - 1]].event_time,
    events[cuts[i] - 1].event_time,
    slice(events, cuts[i - 1] + 1, cuts[i] - cuts[i - 1]).state
))) trails as part, start_time, end_time, states
{% endif %}
