{# Each event becomes one integer, time ‖ position ‖ state, so that ordering a user's events is sorting a list of
   numbers. Ties are counted for one user in `tie_sampling`. #}
{% set earliest = 2 ** 62 %}
{# That number holds the time, so only other carried columns need records, which are slower to sort. #}
{% set recorded = carried | reject("eq", "event_time") | list %}
{% set event %}
{{ "((event_time + %d)::uhugeint << 64) | " % earliest if timed }}((position::ubigint << {{ state_bits }}) | states.id::ubigint)
{%- endset %}
with users as (
    select
        user_id,
        session_id,
{% if recorded %}
        list(struct_pack(event := {{ event }}{% for name in recorded %}, {{ name }}{% endfor %})) as records
{% else %}
        list({{ event }}) as arrived
{% endif %}
    from {{ events }} as events join {{ states }} as states on events.state = states.label
    where dropped is null{{ " and hash(user_id) %% %d = %d" % (shards, shard) if shards > 1 }}
    group by user_id, session_id
),

{% if recorded %}
ordered as (
    select
        user_id,
        session_id,
{% for name in recorded %}
        list_transform(sorted, lambda e: e.{{ name }}) as each_{{ name }},
{% endfor %}
        list_transform(sorted, lambda e: e.event) as packed
    from (select *, list_select(records, list_grade_up(list_transform(records, lambda e: e.event))) as sorted from users)
),
{% else %}
{# Most logs are written in time order, and checking costs less than half of sorting. #}
ordered as (
    select
        user_id,
        session_id,
        case when list_filter(arrived[2:], lambda e, i: e < arrived[i]) = [] then arrived else list_sort(arrived) end as packed
    from users
),
{% endif %}

unpacked as (
    select
        *,
        list_transform(packed, lambda e: (e & {{ 2 ** state_bits - 1 }})::{{ state_type }}) as states,
{% if "event_time" in carried %}
        list_transform(packed, lambda e: (e >> 64)::bigint - {{ earliest }}) as each_event_time,
{% endif %}
{% if not timed %}
        null::bigint as ties
{% else %}
        case when (hash(user_id) >> 32) % {{ tie_sampling }} = 0
            then len(packed) - list_unique(list_transform(packed, lambda e: (e >> 64)::bigint))
        end as ties
{% endif %}
    from ordered
)

{% macro time_of(event) %}
{{ "(%s >> 64)::bigint - %d" % (event, earliest) if timed else "null::bigint" }}
{%- endmacro %}
{% if gap is none %}
select
    user_id, session_id, 1 as part,
    {{ time_of("packed[1]") }} as start_time,
    {{ time_of("packed[-1]") }} as end_time,
{% for name in carried %}
    each_{{ name }},
{% endfor %}
    states, 1::bigint as weight, len(states) as source_rows, ties
from unpacked
{% else %}
select
    user_id, session_id, part::integer as part,
    {{ time_of("packed[head]") }} as start_time,
    {{ time_of("packed[tail]") }} as end_time,
{% for name in carried %}
    each_{{ name }}[head:tail] as each_{{ name }},
{% endfor %}
    states[head:tail] as states, 1::bigint as weight, tail - head + 1 as source_rows,
    case when part = 1 then ties else ties * 0 end as ties
from (
    select
        *,
        unnest([1] || list_transform(tails, lambda tail: tail + 1)) as head,
        unnest(tails || [len(packed)]) as tail,
        unnest(range(1, len(tails) + 2)) as part
    from (
        select
            *,
            {# No pause can exceed the gap when all of a user's events lie within it. #}
            case when (packed[-1] >> 64) - (packed[1] >> 64) > {{ gap }}
                then list_filter(range(1, len(packed)), lambda i: (packed[i + 1] >> 64) - (packed[i] >> 64) > {{ gap }})
                else []
            end as tails
        from unpacked
    )
)
{% endif %}
