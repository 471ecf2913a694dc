{# Numbers the independent units, or their parts in each cohort, from 0. `unit` is the same for a user in any log.
   Without users, identical trails are one member with `weight` copies. The heaviest come first. #}
{% if by_user %}
with keyed as (
    select
        user_id, session_id, part, states, weight{{ ", value" if valued }},
        (hash(user_id::varchar) >> 1)::bigint as unit,
        {{ cohort }} as cohort
    from {{ trails }}
)

select *, (dense_rank() over (order by unit, cohort) - 1)::integer as member from keyed
{% else %}
with grouped as (
    select {{ cohort }} as cohort, states, sum(weight)::bigint as weight{{ ", sum(value) as value" if valued }}
    from {{ trails }}
    group by all
)

select
    *,
    (row_number() over (order by weight desc, hash(states), cohort) - 1)::integer as member,
    member as unit, null::varchar as user_id, null::varchar as session_id, member as part
from grouped
{% endif %}
