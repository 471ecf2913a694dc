{# Each user's segment. Without users, each distinct trail's. #}
{% if by_user %}
select user_id, segment, probability
from (select distinct user_id, member from {{ members }}) join {{ assignments }} using (member)
order by user_id
{% else %}
select list_select(names, states) as trail, weight as copies, segment, probability
from {{ members }} join {{ assignments }} using (member), (select list(value order by id) as names from {{ labels }})
order by member
{% endif %}
