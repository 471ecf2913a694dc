{# Whether the first real times are all from 1980 on. Before that, 1970-01-01 may be a date, or a stopwatch's zero. #}
{% import "logs/macros.sql" as m %}
select min(time) >= epoch_us(date '1980-01-01')
from (select time from (select {{ time }} as time from {{ table }}) where not {{ m.is_placeholder("time") }} and time is not null limit 2000)
