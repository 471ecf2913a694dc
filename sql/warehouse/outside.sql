{# --outside may name a group, and trails are cut before their states are grouped. So its members take its name. #}
{% import "warehouse/macros.sql" as m %}
select
    user_id, session_id, event_time,{% for key in range(1, order_keys + 1) %} order_{{ key }},{% endfor %} position, weight,
{% for column in ("state", "referrer") %}
{% set area = namespace(sql=column) %}
{% for map in maps %}
{% set area.sql = m.group_of(area.sql, map) %}
{% endfor %}
    case when {{ area.sql }} in ({{ outside | map("literal") | join(", ") }}) then {{ outside[0] | literal }} else {{ column }} end as {{ column }},
{% endfor %}
    dropped
from {{ events }}
