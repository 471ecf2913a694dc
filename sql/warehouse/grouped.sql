{# Renames states as --map and --top-states did when the model was fitted. #}
select
    user_id, session_id, part, start_time, end_time,
    {{ d.ordered_list("coalesce(aliases.state, %s)" % (other | literal), "place") }} as states,
    weight, source_rows
from (
    select user_id, session_id, part, start_time, end_time, weight, source_rows, item, place
    from {{ trails }} {{ d.items("states", "item", "place") }}
) as events
left join {{ aliases }} as aliases on aliases.label = events.item
group by user_id, session_id, part, start_time, end_time, weight, source_rows
