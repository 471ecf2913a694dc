{# Numbers make the shuffle and the sort much smaller than labels would. #}
select /*+ broadcast(states{{ ", referrers" if has_referrer }}) */
    user_id, session_id, event_time,{% for key in range(1, order_keys + 1) %} order_{{ key }},{% endfor %} position,
    states.id as state, {{ "referrers.id" if has_referrer else "cast(null as int)" }} as referrer, weight, cast(null as string) as dropped
from {{ events }} as events
join {{ states }} as states on states.label = events.state
{% if has_referrer %}
left join {{ states }} as referrers on referrers.label = events.referrer
{% endif %}
where dropped is null
