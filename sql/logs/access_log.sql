{# The requests, each with its visitor and the reason why it is dropped. #}
{% import "logs/macros.sql" as m %}
{% import "logs/access_macros.sql" as a %}
{% set address = "coalesce(%s%saddress)" % ("_ahead, " if ahead else "", "_behind, " if behind else "") %}
select
    {{ address }} as address,
    {{ address }} || ' ' || agent as visitor,
    * exclude (address, _file, _ahead, _behind, _is_row, _unreadable, _failure, _kind),
    concat(host, page) as site_page,
    case when list_contains({{ hosts | literal }}::varchar[], {{ a.site("referrer") }})
        then {{ a.site("referrer") }} || coalesce(nullif({{ m.without_query(a.without_origin("referrer")) }}, ''), '/') end as site_referrer,
    rowid as _position,
    case
        when _unreadable is not null then {{ unreadable | literal }}
        when _failure is not null then _failure
        when {{ "_kind = 'asset'" if every_request else "true" }} then _kind
    end as _dropped
from {{ requests }}
where _is_row
