{# Cuts each trail after each goal, or without `repeats` takes it up to its first. A journey keeps only its last
   `steps` before the goal, or those within a `window` of its end. `value` is for all its copies, as a decimal so that
   sums of it never vary. #}
{% set listed = goals | join(", ") %}
with placed as (
    select
        *,
        case
            when not list_has_any(states, [{{ listed }}]) then [len(states)]
            else list_filter(
                range(1, len(states) + 1), lambda place: states[place] in ({{ listed }}) or place = len(states)
            ){{ "[:1]" if not repeats }}
        end as stops
    from {{ trails }}
),

cut as (
    select *, unnest(list_prepend(0, stops[:-2])) + 1 as start, unnest(stops) as stop from placed
)

select
    user_id, session_id, part, start_time, end_time, source_rows, weight,
    states[stop] in ({{ listed }}) as converts,
    converts and start > 1 and start = stop as doubled,
    ({{ "if(converts, coalesce(each_event_value[stop], 0) * weight, 0)" if valued else 0 }})::decimal(38, 12) as value,
{% if steps %}
    states[greatest(start, stop - {{ steps }} + (not converts)::integer):stop] as states
{% elif window %}
    states[start + coalesce(list_max(list_filter(
        range(1, stop - start + 1), lambda place: each_event_time[stop] - each_event_time[start + place - 1] > {{ window }}
    )), 0):stop] as states
{% else %}
    states[start:stop] as states
{% endif %}
from cut
