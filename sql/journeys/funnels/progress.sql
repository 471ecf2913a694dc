{# A row for each trail that enters the funnel. `level` counts the steps of its furthest attempt, and `took_k` is the
   time to step k in the earliest such attempt. `place_k` and `time_k` are its first arrival at step k in any attempt;
   `start_time` and `end_time` are the first and last of those times.

   An attempt takes each step at the first chance. So a later attempt gets no further unless the window stops the first,
   and only then are the others made. With no `trails`, they are cut here, which saves storing them. #}
{% set numbers = range(1, steps | length + 1) | list %}
{% set retries = window is not none and steps[0] != [] %}
{% set own = "user_id, session_id, part, weight" ~ (", tag" if tagged else "") %}
{% set level %}{% for k in numbers %}(place_{{ k }} is not null)::tinyint{{ " + " if not loop.last }}{% endfor %}{% endset %}
{% macro first_of(list, states) %}
least({% for state in states %}list_position({{ list }}, {{ state }}){{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
{% macro searched(starts) %}
{% for k in numbers[1:] | reverse %}
(select *, found_{{ k - 1 }} + {{ first_of("states[found_%d + 1:]" % (k - 1), steps[k - 1]) }} as found_{{ k }} from
{% endfor %}
{{ starts }}{{ ")" * (steps | length - 1) }}
{% endmacro %}
{% macro attempts(found, with_lists=false) %}
select
    {{ own }},
{% for k in numbers %}
    {# The trail's start, at place 0, and a state that a referrer put first have no time of their own. #}
{% set time = ("coalesce(times[found_1], began)" if k == 1 else "times[found_%d]" % k) if has_times else "null::bigint" %}
{% if window is none or k == 1 %}
    found_{{ k }}::integer as place_{{ k }},
    {{ time }} as time_{{ k }},
{% else %}
    if({{ time }} - time_1 <= {{ window }}, found_{{ k }}, null)::integer as place_{{ k }},
    times[place_{{ k }}] as time_{{ k }},
{% endif %}
{% endfor %}
{% if with_lists %}
    {% for k in numbers[1:] %}(place_{{ k }} is null and found_{{ k }} is not null){{ " or " if not loop.last }}{% endfor %} as stopped,
    case when stopped then states end as all_states,
    case when stopped then times end as all_times,
{% endif %}
    {{ level }} as level
from {{ found }}
{% endmacro %}
with entering as (
    select
        {{ own }}, states, start_time as began, {{ "each_event_time as times, " if has_times }}
        {{ first_of("states", steps[0]) if steps[0] else 0 }} as found_1
    from {% if trails %}{{ trails }}{% else %}({% include "journeys/funnels/steps_alone.sql" %}){% endif %}

    where found_1 is not null
),

first_attempts as ({{ attempts(searched("entering"), retries) }}),

{% if retries %}
restarts as (
    select
        {{ own }}, all_states as states, all_times as times, time_1 as began,
        unnest(list_filter(range(1, len(all_states) + 1), lambda i: all_states[i] in ({{ steps[0] | join(", ") }}))) as found_1
    from first_attempts
    where stopped and len(all_states) <= {{ longest_searched }}
),

{# Searching from each start takes the square of a trail's length, which a robot's would make hours. Joins do not. #}
long_trails as (
    select
        {{ own }}, time_1 as began,
        unnest(all_states) as state, unnest(all_times) as time, unnest(range(1, len(all_states) + 1)) as place
    from first_attempts
    where stopped and len(all_states) > {{ longest_searched }}
),

later_attempts as (
    {{ attempts(searched("restarts")) }}
    union all by name
    select
{% for column in own.split(", ") %}
        step_1.{{ column }},
{% endfor %}
        step_1.place::integer as place_1,
        coalesce(step_1.time, step_1.began) as time_1,
{% for k in numbers[1:] %}
        if(step_{{ k }}.time - time_1 <= {{ window }}, step_{{ k }}.place, null)::integer as place_{{ k }},
        if(place_{{ k }} is null, null, step_{{ k }}.time) as time_{{ k }},
{% endfor %}
        {{ level }} as level
{% for k in numbers %}
    {{ "from" if k == 1 else "asof left join" }} (from long_trails where state in ({{ steps[k - 1] | join(", ") }})) as step_{{ k }}
{% if k > 1 %}
        on step_{{ k }}.user_id is not distinct from step_1.user_id
        and step_{{ k }}.session_id is not distinct from step_1.session_id
        and step_{{ k }}.part = step_1.part
        and step_{{ k - 1 }}.place < step_{{ k }}.place
{% endif %}
{% endfor %}
),

{% endif %}
followed as (
    select
        *{{ " exclude (stopped, all_states, all_times)" if retries }},
{% for k in numbers[1:] %}
        time_{{ k }} - time_1 as took_{{ k }},
{% endfor %}
    from first_attempts
{% if retries %}
    where not stopped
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
    from later_attempts
    group by {{ own }}
{% endif %}
)

select *, time_1 as start_time, coalesce({% for k in numbers | reverse %}time_{{ k }}{{ ", " if not loop.last }}{% endfor %}) as end_time
from followed
