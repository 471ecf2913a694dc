{# Gives trails of only some events the tag of the first of all their events. #}
select trails.*, tag
from {{ trails }} as trails
join (
    select user_id, session_id, arg_min_null(tag, (coalesce(event_time, 0)::hugeint * {{ 2 ** 40 }}) + position) as tag
    from {{ events }}
    where dropped is null
    group by user_id, session_id
) as tags on trails.user_id = tags.user_id and trails.session_id is not distinct from tags.session_id
