{# About `share` of the rows, whatever their weights, each as a user. #}
select * replace (concat_ws(' ', user_id, session_id, part) as user_id)
from {{ trails }}
where hash(user_id, session_id, part) / 2 ** 64 <= {{ share }}::double
