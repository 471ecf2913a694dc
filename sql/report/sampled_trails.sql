{# About `share` of the trails. A row that stands for several keeps that share of them, rounded at random. #}
select * replace (copies as weight)
from (
    select *, floor(weight * {{ share }}::double + hash(user_id, session_id, states, start_time) / 2 ** 64)::bigint as copies
    from {{ relation }}
)
where copies > 0
