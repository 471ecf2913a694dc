{# Events with the users that sign_ins.sql found. A row that is still without one is dropped. #}
select * replace (coalesce(dropped, case when coalesce(user_id::varchar, '') = '' then 'no user' end) as dropped)
{% if visits %}
from (
    select events.* replace (
        case when coalesce(user_id::varchar, '') = '' or list_contains(guests, user_id::varchar) then owner else user_id::varchar end as user_id
    )
    from {{ events }} as events left join {{ visits }} as visits on events.{{ link }}::varchar = visits.visit
)
{% else %}
from {{ events }}
{% endif %}
