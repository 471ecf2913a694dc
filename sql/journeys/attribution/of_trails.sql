{# The journeys that were cut from the `kept` trails. #}
select * from {{ trails }} as journeys
semi join {{ kept }} as kept
    on journeys.user_id is not distinct from kept.user_id
    and journeys.session_id is not distinct from kept.session_id
    and journeys.part = kept.part
