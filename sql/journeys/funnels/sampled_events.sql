{% import "journeys/funnels/macros.sql" as m %}
{# All the events of the users in the sample. It always has one, so that there is something to cut. #}
select * from {{ events }}
where dropped is null and user_id in (
    select user_id from {{ progress }} as progress where {{ m.sampled(shares) }}
    union all
    (select user_id from {{ progress }} limit 1)
)
