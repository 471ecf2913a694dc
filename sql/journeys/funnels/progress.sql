{# A row for each trail that enters the funnel. `level` counts the steps of its furthest attempt, and `took_k` is the
   time to step k in the earliest such attempt. `place_k` and `time_k` are its first arrival at step k in any attempt;
   `start_time` and `end_time` are the first and last of those times. #}
{% set numbers = range(1, steps | length + 1) | list %}
select *, time_1 as start_time, coalesce(time_{{ numbers | reverse | join(", time_") }}) as end_time
from (
    select
        *{{ " exclude (stopped, all_states, all_times)" if retries }},
{% for k in numbers[1:] %}
        time_{{ k }} - time_1 as took_{{ k }},
{% endfor %}
    from {{ first_attempts }}
{% if later_attempts %}
    where not stopped
    union all by name
    from {{ later_attempts }}
{% endif %}
)
