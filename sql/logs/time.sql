{# Microseconds since 1970, or null where `value` cannot be read. #}
{% macro spelt(text) %}
list_transform([regexp_extract(lower(trim({{ text }}, ' []')), {{ spelling | literal }}, {{ parts | literal }})], lambda p:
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
    - case when p.zone_hours = '' then 0
        else (p.sign || '1')::bigint * (p.zone_hours::bigint * 60 + ('0' || p.zone_minutes)::bigint) * 60000000 end
)[1]
{%- endmacro %}
{% set number = "try_cast(%s as double)" % ("replace(%s, ',', '.')" % value if decimal_comma else value) %}
{% set nanoseconds = "try_cast(%s as bigint) // 1000" % value %}
{% if kind == "typed" %}
epoch_us({{ value }})
{% elif kind == "pattern" %}
epoch_us(try_strptime({{ value }}, {{ pattern | literal }}))
{% elif kind == "epoch" %}
{# Each row shows its own unit, so that files that differ can be read together. #}
case
    when abs({{ number }}) < 1e11 then ({{ number }} * 1e6)::bigint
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
        epoch_us(try_strptime({{ value }}, {{ pattern | literal }})),
{% endif %}
        epoch_us(try_cast({{ value }} as timestamptz)))), {{ year_1000 }}),
    {{ spelt(value) }})
{% endif %}
