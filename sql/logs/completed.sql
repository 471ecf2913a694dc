{# Adds the columns of Events that the log does not give, so that a copy of it need not store them. #}
select
    *
{% for name, value in {"session_id": "null::integer", "event_time": "null::bigint", "position": "rowid",
                       "referrer": "null::varchar", "weight": "1::bigint"}.items() if name not in present %}
    , {{ value }} as {{ name }}
{% endfor %}
from {{ events }}
