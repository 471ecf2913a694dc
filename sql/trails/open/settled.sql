{# The trails that start from `first` to `last`. With `cut`, each loses what it did after the horizon. #}
{% if cut %}
select * exclude (seen) replace (
{% for name in carried %}
    each_{{ name }}[:seen] as each_{{ name }},
{% endfor %}
    states[:seen] as states,
    each_event_time[seen] as end_time
)
from (
    select *, len(list_filter(each_event_time, lambda time: time is null or time - start_time <= {{ horizon }})) as seen
    from {{ trails }}
)
{% else %}
select * from {{ trails }}
{% endif %}
where start_time between {{ first }} and {{ last }}
