{# Each segment's `top` commonest trails, and the commonest of its median length. #}
with trails as (
    select segment, states, len(states) as length, sum(weight)::bigint as n
    from {{ members }} join {{ assignments }} using (member)
    group by all
),

lengths as (
    select
        segment,
        length,
        sum(sum(n)) over (partition by segment order by length) / sum(sum(n)) over (partition by segment) as up_to
    from trails
    group by segment, length
),

medians as (select segment, min(length) as median from lengths where up_to >= 0.5 group by segment),

chosen as (
    select
        segment,
        min((-n, states), {{ top }}) as commonest,
        min((-n, states)) filter (length = median) as of_median_length
    from trails join medians using (segment)
    group by segment
)

select segment, trail[2] as states, -trail[1] as n, list_contains(commonest, trail), trail = of_median_length
from (select *, unnest(list_distinct(list_append(commonest, of_median_length))) as trail from chosen)
order by segment, n desc, states
