create view trails as
select
    user_id,
    session_id,
    part,
    make_timestamp(start_time) as start_time,
    make_timestamp(end_time) as end_time,
    list_select(names, states) as states,
    len(states) as length,
{% for name in extras %}
    {{ name }},
{% endfor %}
    weight
from numbered_trails, (select list(label order by id) as names from labels where id > 0)
