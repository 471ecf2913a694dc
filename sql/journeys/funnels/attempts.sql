{# What the first attempts and the later ones share. `found_k` is where an attempt takes step k, window or no window. #}
{% set numbers = range(1, steps | length + 1) | list %}
{% set own = ["user_id", "session_id", "part", "weight"] + ["tag"] * tagged %}

{% macro first_of(list, states) %}
least({% for state in states %}list_position({{ list }}, {{ state }}){{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}

{# Rows with `states` and `found_1`, given each later step at its first chance. #}
{% macro searched(starts) %}
{% for k in numbers[1:] | reverse %}
(select *, found_{{ k - 1 }} + {{ first_of("states[found_%d + 1:]" % (k - 1), steps[k - 1]) }} as found_{{ k }} from
{% endfor %}
{{ starts }}{{ ")" * (steps | length - 1) }}
{% endmacro %}

{# The columns of an attempt. `place` and `time` are SQL in which # stands for the step's number. #}
{% macro arrivals(place="found_#", time="times[found_#]" if has_times else "null::bigint") %}
{% for k in numbers %}
{% set place, time = place.replace("#", k | string), time.replace("#", k | string) %}
{% if k == 1 %}
    {# The trail's start, at place 0, and a state that a referrer put first have no time of their own. #}
    {{ place }}::integer as place_1,
    {{ "coalesce(%s, began)" % time if has_times else time }} as time_1,
{% elif window is none %}
    {{ place }}::integer as place_{{ k }},
    {{ time }} as time_{{ k }},
{% else %}
    if({{ time }} - time_1 <= {{ window }}, {{ time }}, null) as time_{{ k }},
    if(time_{{ k }} is null, null, {{ place }})::integer as place_{{ k }},
{% endif %}
{% endfor %}
    {% for k in numbers %}(place_{{ k }} is not null)::tinyint{{ " + " if not loop.last }}{% endfor %} as level
{%- endmacro %}
