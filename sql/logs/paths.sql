{# A table with a trail in each row. An attribution table's row is two trails: those that converted, and the rest. #}
{% import "logs/macros.sql" as m %}
with trails as (
    select
{% if user %}
        {# A row is a whole trail, so it stands without a user. #}
        coalesce(nullif({{ user }}, ''), '(row ' || (_position + 1) || ')') as user_id,
{% else %}
        null::varchar as user_id,
{% endif %}
        null::varchar as session_id,
        _position + 1 as part,
        {{ "_start" if time else "null::bigint" }} as start_time,
        start_time as end_time,
{% if item_type %}
        list_filter(list_transform({{ path }}, lambda item: {{ m.label("item", item_type) }}), lambda state: state != '') as _states,
{% else %}
        case when trim({{ path }}) != '' then {{ m.split(path, separator) }} end as _states,
{% endif %}
{% for weight in weights %}
        {{ m.whole(weight) }} as weight_{{ loop.index }},
{% endfor %}
{% if tag %}
        nullif({{ tag }}, '') as tag,
{% endif %}
{% if value %}
        try_cast({{ value }} as double) as worth,
{% endif %}
{% for name, _, sql in carried %}
        {{ sql }} as {{ name }},
{% endfor %}
        case
{% if has_dropped %}
            when _dropped is not null then _dropped
{% endif %}
{% if where %}
            when ({{ where }}) is not true then 'filtered by --where'
{% endif %}
            when coalesce(len(_states), 0) = 0 then 'no state'
{% if weights != ["1"] %}
            when _position = (select max(_position) from {{ table }}) and _position > 0
                and regexp_full_match(lower(array_to_string(_states, ' ')), '(grand )?(totals?|sum):?') then 'total row'
{% endif %}
{{ m.check_time("_start", time, skip) if time }}
{% for weight in weights %}
{{ m.check_weight(weight, skip) }}
{% endfor %}
            when {% for weight in weights %}{{ m.whole(weight) }} + {% endfor %}0 = 0 then 'zero weight'
{{ m.check_number("value", value, skip) if value }}
        end as dropped
    from (select *{{ ", %s as _start" % time.microseconds if time }} from {{ table }}) as log
)

{% macro trail(part, states, weight, rows, worth) %}
select
    user_id, session_id, {{ part }} as part, start_time, end_time, {{ states }} as states, {{ weight }} as weight,
    ({{ rows }})::bigint as source_rows, dropped{{ ", tag" if tag }}
{% if value %}
    , list_append(list_transform({{ states }}[2:], lambda state: null::double), {{ worth }}) as each_event_value
{% endif %}
{% for name, _, _ in carried %}
    , list_transform({{ states }}, lambda state: {{ name }}) as each_{{ name }}
{% endfor %}
from trails
{% endmacro %}
{% if conversion %}
{{ trail("2 * part - 1", "list_append(_states, %s)" % (conversion | literal), "weight_1", 1, "worth / weight_1") }}
where weight_1 > 0 and dropped is null
union all
{{ trail("2 * part", "_states", "weight_2", "weight_1 = 0 or dropped is not null", "null") }}
where weight_2 > 0 or dropped is not null
{% else %}
{{ trail("part", "_states", "weight_1", 1, "worth") }}
{% endif %}
