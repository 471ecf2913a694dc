{# Adds the columns of Events that the log does not give, so that a copy of it need not store them. #}
{% set position = "position" if "position" in present else "rowid" %}
select
    *{{ " exclude (position)" if "position" in present }},
    {{ "%d - " % (2 ** 40 - 1) if newest_first }}{{ position }} as position
{% for name, value in {"session_id": "null::integer", "event_time": "null::bigint",
                       "referrer": "null::varchar", "weight": "1::bigint"}.items() if name not in present %}
    , {{ value }} as {{ name }}
{% endfor %}
from {{ events }}
