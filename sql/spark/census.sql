{# A referrer can become a state, so it needs a number too. #}
{% if has_referrer %}
select dropped, case when dropped is null then label end as label, count(case when place = 0 then 1 end)
from {{ events }} lateral view posexplode(array(state, referrer)) labels as place, label
{% else %}
select dropped, case when dropped is null then state end as label, count(*)
from {{ events }}
{% endif %}
group by 1, 2
