{# A row for each run of `length` states, s1 to the last, in trails that have a 0 at each edge. A lone 0 is the start.
   It `converts` if a goal comes later, and `elapsed` runs from its first event to its last. #}
with padded as (
    select
        *,
        list_concat([0], states, [0]) as padded,
        len(states) + {{ [3 - length, 1] | min }} as size,
{% if timed %}
        list_concat(times[:1], times, times[-1:]) as padded_times
{% endif %}
    from {{ walkers }}
    where size > 0
)

select
    weight, first_walker, last_walker,
{% for place in range(length) %}
    unnest(padded[{{ place + 1 }}:size + {{ place }}]) as s{{ place + 1 }},
{% endfor %}
{% if timed %}
    unnest(padded_times[{{ length }}:size + {{ length - 1 }}]) - unnest(padded_times[:size]) as elapsed,
{% endif %}
    {{ "unnest(range(size)) + %d < last_goal" % (length - 1) if goals else "false" }} as converts
from padded
