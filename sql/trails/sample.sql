{# A share of the users and of their trails, with the folds that trails/folded.sql gives them.
   Weighted rows lose a share of their copies, rounded at random, and each one left counts `copies` times. #}
{% set draw = "(hash(user_id, session_id, part, start_time) / 2 ** 64)" %}
with drawn as (
    select
        * replace (
{% for name in lists %}
            {{ name }}{{ "[:%d]" % longest if longest }} as {{ name }},
{% endfor %}
            floor(weight * {{ trail_share }}::double + {{ draw if trail_share < 1 else 0 }})::bigint * {{ copies }} as weight
        )
    from {{ trails }}
{% if user_share < 1 %}
    where hash(user_id) < {{ (user_share * 2 ** 64) | int }}
{% endif %}
),

{% if by_user %}
dealt as (
    select
        *,
        dense_rank() over (order by hash(user_id), user_id) as unit,
        {{ d.stable_hash(d.text("user_id")) }} % {{ folds }} as fold
    from drawn
    where weight > 0
)
{% else %}
hashed as materialized (
    select * exclude (names), {{ d.stable_hash(d.joined("list_select(names, states)")) }} as first_hash
    from drawn, (select list(value order by id) as names from {{ labels }})
    where weight > 0
),

placed as (
    select
        *,
        row_number() over (order by hash(states), user_id, session_id, part, start_time) as unit,
        first_hash - weight
            + sum(weight) over (partition by states order by user_id, session_id, part, start_time rows unbounded preceding)
            as first_fold
    from hashed
),

dealt as (
    select * replace ((weight + {{ folds - 1 }} - turn) // {{ folds }} as weight), (first_fold + turn) % {{ folds }} as fold
    from placed {{ d.numbers("least(weight, %d)" % folds, "turn") }}
)
{% endif %}

select
    (unit - 1)::integer as unit, fold::utinyint as fold, weight, start_time, end_time, len(states) + 1 as steps,
    {{ lists | join(", ") }}
from dealt
order by unit, start_time, session_id, part, fold
