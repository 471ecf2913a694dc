{# Folds the --order-by keys into the position. #}
select
    user_id, session_id, event_time, state, dropped,
    row_number() over (order by {% for key in range(1, order_keys + 1) %}order_{{ key }} nulls last, {% endfor %}position) as position
from {{ events }}
where dropped is null
