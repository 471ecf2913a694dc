{# One in `stride` of the trails from `first` on, with how long it was watched and how long it lasted. #}
select
    {{ end }} - start_time as follow_up,
    end_time - start_time as duration,
    weight::double * {{ stride }} as weight,
    ({{ side }})::integer as side,
    ({{ outcome }})::integer as outcome
from {{ trails }}
where start_time between {{ first }} and {{ end }} and hash(user_id, session_id, part) % {{ stride }} = 0
