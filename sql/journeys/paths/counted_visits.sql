{# What visits.sql gives, from counts of order `length` - 1 or more. `window` is a row's states, newest first. #}
{% macro among(state, states) %}{{ state }} in ({{ states | join(", ") }}){% endmacro %}
{% macro path(states, weight="n") %}
select 0 as side, {{ weight }} as weight{% for state in (states + ["0"] * length)[:length] %}, {{ state }} as s{{ loop.index }}{% endfor %} from {{ counts }}
{% endmacro %}
{% if not forward %}
{{ path(window) }}where {{ among("next", anchors) if anchors else "next != 0" }}
{% else %}
{# A path is counted at its last step, which comes early at the trail's end or at a goal. #}
{% for steps in range(1 if goals or length > 1 else 0, length) %}
{% set conditions = [among(window[steps], anchors)] + [window[steps - 1] ~ " != 0"] * (anchors == [0]) %}
{% if goals %}
{% set conditions = conditions + [among("next", goals)] %}
{% for state in window[1:steps] %}{{ conditions.append("not " ~ among(state, goals)) or "" }}{% endfor %}
{% elif not loop.last %}
{% set conditions = conditions + ["next = 0"] %}
{% endif %}
{{ "union all" if not loop.first }}
{{ path(window[:steps + 1] | reverse | list) }}where {{ conditions | join(" and ") }}
{% if goals %}
union all
{{ path([], "-n") }}where {{ conditions | join(" and ") }}
{% endif %}
{% endfor %}
{% if goals %}
union all
{{ path([]) }}where {{ among("next", anchors) }}
{% endif %}
{% endif %}
