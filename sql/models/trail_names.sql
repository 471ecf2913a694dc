{# What tells the trails apart, in the order of their table. #}
select
    user_id::varchar as user_id,
    session_id::varchar as session_id,
{% if timed %}
    make_timestamp(start_time)::varchar as start_time,
{% endif %}
    weight::bigint as copies,
    hash(user_id, session_id, start_time, states) as tie_break
from {{ trails }}
