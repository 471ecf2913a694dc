{# A stay is a run of rows in one area. It lasts until the next stay begins, or to its last row when nothing follows
   within the gap. A look off the screen ends a stay too. #}
with placed as (
    select
        events.*,
        case when dropped is null then coalesce(grouped, state) end as area,
        row_number() over visits as place,
        lead(event_time) over visits as next_time,
        area is distinct from lag(area) over visits{{ " or event_time - lag(event_time) over visits > %d" % gap if gap is not none }} as arrives
    from {{ events }} as events
    left join (select labels.value as label, areas.value as grouped from {{ labels }} as labels join {{ areas }} as areas using (id)) as areas
        on state = label
    where dropped is null or dropped = 'off screen'
    window visits as (
        partition by user_id, session_id
        order by event_time, {% for key in range(1, order_keys + 1) %}order_{{ key }} nulls last, {% endfor %}position
    )
),

stays as (
    select
        *,
        sum(arrives::integer) over (partition by user_id, session_id order by place) as stay,
{% if has_dwell %}
        dwell as lasts
{% else %}
        case when {{ "true" if gap is none else "next_time - event_time <= %d" % gap }} then next_time - event_time end as lasts
{% endif %}
    from placed
)

select * exclude (area, place, next_time, arrives, stay, lasts) replace (
    coalesce(dropped, case
        when coalesce(sum(lasts) over (partition by user_id, session_id, stay), 0) < {{ min_dwell }} then 'short dwell'
    end) as dropped
)
from stays
union all by name
select * from {{ events }} where dropped != 'off screen'
