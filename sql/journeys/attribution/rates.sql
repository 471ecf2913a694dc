{# What followed each history of `depth` states, or at depth 0 each trail's start, in trails cut at their first goal:
   the sums and squares over members of its visits and of those that went on to a goal, and the steps that these took.
   Doubles hold such whole numbers exactly, and are twice as fast as wide integers. #}
{% set columns %}{% for back in range(depth) %}state{{ back + 1 }}, {% endfor %}{% endset %}
with trails as (
    select member, weight, (states[-1] in ({{ goals | join(", ") }}))::integer as reached, states[:-1 - reached] as before
    from {{ members }}
),

visits as (
    select
        member, weight, reached,
{% for back in range(depth) %}
        unnest(({{ [0] * back }}::integer[] || before)[:len(before)]) as state{{ back + 1 }},
{% endfor %}
        {{ "unnest(range(len(before), 0, -1))" if depth else "len(before) + 1" }} as to_go
    from trails
),

by_member as (
    select
        {{ columns }}member, weight::double as copies, count(*)::double as tries,
        sum(reached::double) as won, sum((reached * to_go)::double) as steps
    from visits
{% if depth > 2 %}
    where state{{ depth - 1 }} > 0
{% endif %}
    group by all
)

select
    {{ columns }}
{% for name, amount in {"tries": "tries", "won": "won", "tries_tries": "tries * tries", "tries_won": "tries * won", "won_won": "won * won", "steps": "steps"}.items() %}
    sum(copies * {{ amount }}) as {{ name }},
{% endfor %}
from by_member
group by all
having sum(copies * tries) >= {{ fewest }}
order by all
