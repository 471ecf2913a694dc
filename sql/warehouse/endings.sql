{# The history that each trail has reached. -1 is a state that the model does not know. #}
select user_id, session_id, part{{ d.history(order, ", coalesce(h%d, -1) as h%d") }}
from {{ steps }}
where next = 0
