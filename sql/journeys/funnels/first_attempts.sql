{% import "journeys/funnels/attempts.sql" as a with context %}
{# Each trail's first attempt. It takes each step at the first chance, so no later one gets further unless the window has
   `stopped` this one. Only then are the lists kept. With no `trails`, they are cut here, which saves storing them. #}
with entering as (
    select
        {{ a.own | join(", ") }}, states, start_time as began, {{ "each_event_time as times, " if has_times }}
        {{ a.first_of("states", steps[0]) if steps[0] else 0 }} as found_1
    from {% if trails %}{{ trails }}{% else %}({% include "journeys/funnels/steps_alone.sql" %}){% endif %}

    where found_1 is not null
)

select
    {{ a.own | join(", ") }},
{{ a.arrivals() }},
{% if retries %}
    {% for k in a.numbers[1:] %}(place_{{ k }} is null and found_{{ k }} is not null){{ " or " if not loop.last }}{% endfor %} as stopped,
    case when stopped then states end as all_states,
    case when stopped then times end as all_times,
{% endif %}
from {{ a.searched("entering") }}
