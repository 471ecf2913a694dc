{# The common and combined log formats, with or without a virtual host in front or further fields behind. #}
{% import "logs/macros.sql" as m %}
select
    part.address,
    nullif(part.login, '-') as login,
    part.address || ' ' || part.agent as visitor,
    part.time,
    split_part(part.request, ' ', 1) as method,
    nullif(regexp_replace(split_part(part.request, ' ', 2), '^https?://[^/]*', ''), '') as url,
    {{ m.without_query("url") }} as page,
    try_cast(part.status as integer) as status,
    nullif(nullif(part.referrer, '-'), '') as referrer,
    part.agent,
    filename,
    case
        when part.address = '' then {{ m.fault("access log line", "line", "Give the common or combined format", skip) }}
        when not regexp_matches(part.request, '^[A-Z]+ (/|https?://[^/ ]*/)') then 'no request'
        when try_cast(part.status as integer) >= 400 then 'error'
        when regexp_matches(lower(part.agent), {{ bots | literal }}) then 'bot'
        when regexp_matches(lower(page), {{ assets | literal }}) then 'asset'
        when method in ('HEAD', 'OPTIONS') then 'not a page view'
    end as _dropped
from (
    select
        line,
        regexp_extract(line, {{ pattern | literal }}, ['address', 'login', 'time', 'request', 'status', 'referrer', 'agent']) as part
{{ m.of_file(of_file) }}
    from {{ m.lines(scan) }}
    where trim(line) != ''
)
