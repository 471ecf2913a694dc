{# How often each length of pause comes inside a trail, in bins a few percent wide, from one trail in `stride`. #}
select max(pause)::double as pause, sum(weight)::double * {{ stride }} as weight
from (
    select weight, unnest(list_transform(each_event_time[2:], lambda time, i: time - each_event_time[i])) as pause
    from {{ trails }}
    where hash(user_id, session_id, part) % {{ stride }} = 0
)
where pause > 0
group by floor(32 * ln(pause))
order by 1
