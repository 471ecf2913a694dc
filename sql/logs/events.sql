select
    {{ user }} as user_id,
    {{ session or "null" }} as session_id,
{% if not time %}
    null::bigint as event_time,
{% elif time_type == "VARCHAR" %}
    case when {{ time }} is not null then coalesce(
        epoch_us(try_cast({{ time }} as timestamptz)),
        error('Cannot read the time ' || {{ time }} || '. Convert it with an expression in --time.')) end as event_time,
{% elif time_type.startswith(("TIMESTAMP", "DATE")) %}
    epoch_us({{ time }}) as event_time,
{% else %}
    ({{ time }} * 1000000)::bigint as event_time,
{% endif %}
{% for key in order_by %}
    {{ key }} as order_{{ loop.index }},
{% endfor %}
    _position as position,
    {{ state }}::varchar as state,
    {{ referrer or "null" }}::varchar as referrer,
    {{ weight or 1 }}::bigint as weight,
{% if tag %}
    {{ tag }}::varchar as tag,
{% endif %}
{% if value %}
    {{ value }}::double as event_value,
{% endif %}
    case
{% if where %}
        when {{ where }} is not true then 'filtered by --where'
{% endif %}
        when {{ user }} is null then 'no user'
        when {{ state }} is null then 'no state'
{% if time %}
        when {{ time }} is null then 'no time'
{% endif %}
    end as dropped
from {{ table }}
