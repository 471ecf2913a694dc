{# About `share` of the trails: that share of each distinct trail's copies, rounded at random. #}
select null::varchar as user_id, null::varchar as session_id, row_number() over () as part, states, weight
from (
    select states, floor(sum(weight) * {{ share }}::double + hash(states) / 2 ** 64)::bigint as weight
    from {{ relation }}
    group by states
)
where weight > 0
