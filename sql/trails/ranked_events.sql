{# Folds the --order-by keys into the position. #}
select
    * exclude ({% for key in range(1, order_keys + 1) %}order_{{ key }}, {% endfor %}position, referrer, weight),
    row_number() over (order by {% for key in range(1, order_keys + 1) %}order_{{ key }} nulls last, {% endfor %}position) as position
from {{ events }}
where dropped is null
