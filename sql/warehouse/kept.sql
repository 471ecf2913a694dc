{# A table has no order of its own, so equal times with nothing to order them would give arbitrary trails. #}
select user_id, session_id, part, start_time, end_time, states, weight, source_rows
from {{ trails }}
where dropped is null
{% if refuse_ties %}
    and case when ties > 0 then {{ d.failure("Name a column that orders equal times with --order-by. Ties in one trail: ", "ties") }} else 0 end = 0
{% endif %}
