{# A row for each trail that enters the funnel. `level` counts the steps of its furthest attempt, and `took_k` is the
   time to step k in the earliest such attempt. `place_k` and `time_k` are its first arrival at step k in any attempt;
   `start_time` and `end_time` are the first and last of those times.

   An attempt takes each step at the first chance. So a later attempt never gets further, unless the window stops the
   first, and only trails that outlast the window need more than one. #}
{% set numbers = range(1, steps | length + 1) | list %}
{% set own = "user_id, session_id, part, weight" ~ (", tag" if tagged else "") %}
{% macro first_of(list, states) %}
least({% for state in states %}list_position({{ list }}, {{ state }}){{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
{% macro attempts(starts) %}
select
    {{ own }},
{% for k in numbers %}
    {# A state that a referrer put first has no time of its own. #}
{% set time = ("coalesce(times[found_1], start_time)" if k == 1 else "times[found_%d]" % k) if timed else "null::bigint" %}
{% if window is none or k == 1 %}
    found_{{ k }} as place_{{ k }},
    {{ time }} as time_{{ k }},
{% else %}
    if({{ time }} - time_1 <= {{ window }}, found_{{ k }}, null) as place_{{ k }},
    times[place_{{ k }}] as time_{{ k }},
{% endif %}
{% endfor %}
    ({% for k in numbers %}(place_{{ k }} is not null)::tinyint{{ " + " if not loop.last }}{% endfor %}) as level
from
{% for k in numbers[1:] | reverse %}
    (select *, found_{{ k - 1 }} + {{ first_of("states[found_%d + 1:]" % (k - 1), steps[k - 1]) }} as found_{{ k }} from
{% endfor %}
    ({{ starts }}){{ ")" * (steps | length - 1) }}
{% endmacro %}
with entering as not materialized (
    select {{ own }}, states, start_time, end_time, {{ "each_event_time as times, " if timed }}{{ first_of("states", steps[0]) }} as entry
    from {{ trails }}
    where entry is not null
),

{% set brief = "true" if window is none else "end_time - coalesce(times[entry], start_time) <= %d" % window %}
followed as (
    select *{% for k in numbers[1:] %}, time_{{ k }} - time_1 as took_{{ k }}{% endfor %}

    from ({{ attempts("select *, entry as found_1 from entering where " ~ brief) }})
{% if window is not none %}
{% set entries = "list_filter(range(entry, len(states) + 1), lambda i: states[i] in (%s))" % steps[0] | join(", ") %}
    union all by name
    select
        {{ own }},
{% for k in numbers %}
        min(place_{{ k }}) as place_{{ k }},
        min(time_{{ k }}) as time_{{ k }},
{% if k > 1 %}
        arg_max_null(time_{{ k }} - time_1, (level::bigint << 40) - place_1) as took_{{ k }},
{% endif %}
{% endfor %}
        max(level) as level
    from ({{ attempts("select *, unnest(%s) as found_1 from entering where not %s" % (entries, brief)) }})
    group by {{ own }}
{% endif %}
)

select *, time_1 as start_time, coalesce({% for k in numbers | reverse %}time_{{ k }}{{ ", " if not loop.last }}{% endfor %}) as end_time
from followed
