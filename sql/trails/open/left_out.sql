{# Trails that start after `last`, before `first` and in between, and those of the latter that outlast the horizon. #}
select
    coalesce(sum(weight) filter (start_time > {{ last }}), 0),
    coalesce(sum(weight) filter (start_time <= {{ last }} and start_time < {{ first }}), 0),
    coalesce(sum(weight) filter (start_time between {{ first }} and {{ last }}), 0),
    coalesce(sum(weight) filter (start_time between {{ first }} and {{ last }} and end_time - start_time > {{ horizon }}), 0)
from {{ trails }}
