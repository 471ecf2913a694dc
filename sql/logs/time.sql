{# Microseconds since 1970, or null where `value` cannot be read. #}
{% macro in_zone(microseconds) %}
{{ "epoch_us(timezone(%s, make_timestamp(%s)))" % (zone | literal, microseconds) if zone else microseconds }}
{%- endmacro %}
{% macro by_pattern() %}
{% set parsed = "epoch_us(try_strptime(%s, %s))" % (value, pattern | literal) %}
{{ parsed if "%z" in pattern or pattern.endswith(("Z", "UTC", "GMT")) else in_zone(parsed) }}
{%- endmacro %}
{# DuckDB's own abbreviations are not used: it takes BST for Bangladesh. #}
{% macro offset_of(name) %}
{{ zones.values() | list | literal }}[list_position({{ zones | list | literal }}, upper({{ name }}))]::bigint * 60000000
{%- endmacro %}
{% macro spelt(text) %}
list_transform([regexp_extract(lower(trim({{ text }}, ' []')), {{ spelling | literal }}, {{ parts | literal }})], lambda p:
{{ "list_transform([" if zone }}
    epoch_us(coalesce(
        case when len(p.a) = 4 then try_strptime(concat_ws(' ', p.a, p.b, p.c), ['%Y %m %d', '%Y %b %d', '%Y %B %d']) end,
        try_strptime(p.digits, '%Y%m%d'),
        case when len(p.c) in (2, 4) and len(p.a) != 4 or p.a > '9999' then try_strptime(concat_ws(' ', p.a, p.b, p.c), [
{% for year in "yY" %}
{% if order %}
            '{{ "%d %m" if order == "day-first" else "%m %d" }} %{{ year }}',
{% endif %}
            '%d %b %{{ year }}', '%d %B %{{ year }}', '%b %d %{{ year }}', '%B %d %{{ year }}',
{% endfor %}
        ]) end))
    + case when p.hour = '' then 0 else epoch_us(try_strptime(
        concat_ws(' ', '1970-01-01', p.hour, p.minute, lpad(p.second, 2, '0'), rpad(p.fraction, 6, '0'), nullif(p.half, '')),
        ['%Y-%m-%d %H %M %S %f', '%Y-%m-%d %I %M %S %f %p'])) end
{% if zone %}
    ], lambda wall: case when p.zone || p.zone_hours = '' then {{ in_zone("wall") }} else wall end)[1]
{% endif %}
    - case
        when p.zone_hours != ''
            then (p.sign || '1')::bigint * (p.zone_hours::bigint * 60 + ('0' || p.zone_minutes)::bigint) * 60000000
        when p.zone != '' then {{ offset_of("p.zone") }}
        else 0
    end
)[1]
{%- endmacro %}
{% set decimal_comma = decimal_comma | default(false) %}
{% set number = "try_cast(%s as double)" % ("replace(%s, ',', '.')" % value if decimal_comma else value) %}
{% set nanoseconds = "try_cast(%s as bigint) // 1000" % value %}
{% if kind == "typed" %}
{{ in_zone("epoch_us(%s)" % value) }}
{% elif kind == "pattern" and "%Z" in pattern %}
{% set name = "regexp_extract(%s, '\\b(%s)\\b')" % (value, zones | join("|")) %}
case
    when regexp_matches({{ value }}, '[a-zA-Z]/[A-Z][a-z]|(UTC|GMT)[-+]') then epoch_us(try_strptime({{ value }}, {{ pattern | literal }}))
    else epoch_us(try_strptime(replace({{ value }}, {{ name }}, 'UTC'), {{ pattern | replace("%Z", "UTC") | literal }})) - {{ offset_of(name) }}
end
{% elif kind == "pattern" %}
{{ by_pattern() }}
{% elif kind == "epoch" %}
{# Each row shows its own unit, so that files that differ can be read together. #}
case
    when abs({{ number }}) < 1e11 then ({{ number }} * 1e6)::bigint
    {# 9999-12-31, in seconds or milliseconds, is not 1978 in a finer unit. #}
    when {{ number }} between 253402214400 and 253402300800 or {{ number }} between 253402214400e3 and 253402300800e3 then 253402214400000000
    when abs({{ number }}) < 1e14 then ({{ number }} * 1e3)::bigint
    when abs({{ number }}) < 1e17 then {{ number }}::bigint
    else {{ nanoseconds }}
end
{% elif kind == "scaled" %}
{{ nanoseconds if scale < 1 else "try_cast(%s as bigint)" % (value if scale == 1 and not decimal_comma else "%s * %d" % (number, scale)) }}
{% else %}
{# DuckDB's own readers are quick, but they take 01-03-24 for the year 1. #}
coalesce(
    nullif(greatest({{ year_1000 }}, coalesce(
{% if pattern %}
        {{ by_pattern() }},
{% endif %}
        case
            when right({{ value }}, 1) not between '0' and '9' and not suffix({{ value }}, 'UTC') and regexp_matches({{ value }}, '[\d ][a-zA-Z]{2,5} *$') then null
            when {{ "regexp_matches(%s, ':[.\\d]+ ?[-+a-zA-Z]')" % value if zone else "true" }} then epoch_us(try_cast({{ value }} as timestamptz))
        end)), {{ year_1000 }}),
    {{ spelt(value) }})
{% endif %}
