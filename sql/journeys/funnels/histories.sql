{% import "journeys/funnels/macros.sql" as m %}
{# For each step and history, how many of a unit's trails arrive with it (n) and go on (y), and the same for all of the
   unit's trails at that step. Units that are alike in this are one row, with their `copies`.

   h0 is the state at the step, and h1 … the `length` states before it. Length -1 has in h1 a state that came at any
   time before, and length -2 is every trail. Where trails are still open, each has the same `patience` from its arrival. #}
{% set slots = range(longest + 1) | list %}
{% set key %}step, length{% for i in slots %}, h{{ i }}{% endfor %}{% endset %}
with examined as materialized ({{ m.examined(progress, trails, shares) }}),

arrivals as materialized (
{% for share in shares %}
{% set k = loop.index %}
    {{ "union all" if not loop.first }}
    select
        {{ k }} as step, {{ "weight" if one_each else "hash(user_id) as unit" }},
{% if patience is none %}
        (level > {{ k }})::integer as y,
{% else %}
        coalesce(time_{{ k + 1 }} - time_{{ k }} <= {{ patience }}, false)::integer as y,
{% endif %}
{% for i in slots %}
        coalesce(states[greatest(place_{{ k }} - {{ i }}, 0)], 0) as s{{ i }},
{% endfor %}
        list_distinct(states[:greatest(place_{{ k }} - 1, 0)]) as earlier
    from examined
    where level >= {{ k }} and draw < {{ share }}
{% if patience is not none %}
        and time_1 >= {{ first }} and time_{{ k }} <= {{ end - patience }}
{% endif %}
{% endfor %}
),

histories as (
{% set own = "step, y, " ~ ("weight" if one_each else "unit") %}
    select {{ own }}, -2 as length{% for i in slots %}, 0 as h{{ i }}{% endfor %} from arrivals
    union all
    select {{ own }}, -1{% for i in slots %}, {{ "unnest(earlier)" if i == 1 else 0 }}{% endfor %} from arrivals
{% for length in slots %}
    union all
    select {{ own }}, {{ length }}{% for i in slots %}, {{ "s%d" % i if i <= length else 0 }}{% endfor %} from arrivals{{ " where s%d != 0" % (length - 1) if length }}
{% endfor %}
),

units as (
{% if one_each %}
    select {{ key }}, 1 as n, y, 1 as all_n, y as all_y, sum(weight)::bigint as copies from histories group by {{ key }}, y
{% else %}
    select {{ key }}, n, y, all_n, all_y, count(*) as copies
    from (select {{ key }}, unit, count(*) as n, sum(y)::bigint as y from histories group by all)
    join (select step, unit, count(*) as all_n, sum(y)::bigint as all_y from arrivals group by all) using (step, unit)
    group by all
{% endif %}
)

select * from units
semi join (select {{ key }} from units group by all having sum(n * copies) >= {{ fewest }}) using ({{ key }})
order by all
