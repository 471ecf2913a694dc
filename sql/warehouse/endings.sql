{# The history that each trail has reached. -1 is a state that the model does not know. #}
select user_id, session_id, part{% for back in range(1, order + 1) %}, coalesce(h{{ back }}, -1) as h{{ back }}{% endfor %}

from {{ steps }}
where next = 0
