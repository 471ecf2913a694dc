{% import "logs/macros.sql" as m %}
select
    {{ user }} as user_id,
{% if session %}
    {{ session }} as session_id,
{% endif %}
{% if device %}
    {{ device }} as device_id,
{% endif %}
{% if time %}
    _event_time as event_time,
{% endif %}
{% for key in order_by %}
    {{ key }} as order_{{ loop.index }},
{% endfor %}
{% if positioned %}
    _position as position,
{% endif %}
{% if grid %}
    (try_cast(floor(try_cast({{ y }} as double) * {{ grid.rows }} / {{ grid.height }}) as integer)::bigint * {{ grid.columns }}
        + try_cast(floor(try_cast({{ x }} as double) * {{ grid.columns }} / {{ grid.width }}) as integer) + 1)::varchar as state,
{% else %}
    {{ state }} as state,
{% endif %}
{% if referrer %}
    nullif({{ referrer }}, '') as referrer,
{% endif %}
{% if weight %}
    {{ m.whole(weight) }} as weight,
{% endif %}
{% if tag %}
    nullif({{ tag }}, '') as tag,
{% endif %}
{% if value %}
    try_cast({{ value }} as double) as event_value,
{% endif %}
{% for name, _, sql in carried %}
    {{ sql }} as {{ name }},
{% endfor %}
{% if dwell %}
    try_cast({{ dwell }} as double) * 1000 as dwell,
{% endif %}
{% if unique %}
    case when coalesce({{ unique | join(", ") }}) is not null then [{{ unique | join(", ") }}] end as event_key,
{% endif %}
    case
{% if has_dropped %}
        when _dropped is not null then _dropped
{% endif %}
{% for condition, reason in filters %}
        when ({{ condition }}) is not true then {{ reason | literal }}
{% endfor %}
        {# A row with a session may yet get a user: see signed_in.sql. #}
        when ({{ user }} is null{{ " or %s = ''" % user if user_is_text }})
            {{ "and coalesce(%s::varchar, '') = ''" % (session if link == "session_id" else device) if link }} then 'no user'
{% if grid %}
        when {{ x }} is null or {{ y }} is null or isnan(try_cast({{ x }} as double) + try_cast({{ y }} as double)) then 'no position'
{{ m.check_number("position", x, skip) }}
{{ m.check_number("position", y, skip) }}
        when least({{ x }}::double, {{ y }}::double) < 0 or {{ x }}::double >= {{ grid.width }} or {{ y }}::double >= {{ grid.height }} then 'off screen'
{% else %}
        when {{ state }} is null or {{ state }} = '' then 'no state'
{% endif %}
{% if weight %}
{{ m.check_weight(weight, skip) }}
        when {{ m.whole(weight) }} = 0 then 'zero weight'
{% endif %}
{{ m.check_number("value", value, skip) if value }}
{{ m.check_number("dwell", dwell, skip) if dwell }}
{{ m.check_time("_event_time", time, skip) if time }}
    end as dropped
{# The time is read once, and turned back into text only for a row where that failed. #}
from (select *{{ ", %s as _event_time" % time.microseconds if time }} from {{ table }}) as log
