{# The commonest ways for a trail to begin, up to `depth` states long: the trails that do, and those that end there.
   Both count only if several users took them. An opening always comes after its own beginning. #}
with heads as (
    select
        states[1:{{ depth }}] as head, len(states) <= {{ depth }} as whole, sum(weight) as trails,
        min(first_walker) as first_walker, max(last_walker) as last_walker
    from {{ walkers }}
    group by head, whole
),

openings as (
    select
        head[1:length] as opening,
        sum(trails)::bigint as trails,
        coalesce(sum(trails) filter (where whole and length = len(head) and first_walker < last_walker), 0)::bigint as ended
    from (select *, unnest(range(1, len(head) + 1)) as length from heads)
    group by opening
    having min(first_walker) < max(last_walker)
)

select * from openings order by trails desc, len(opening), opening limit {{ limit }}
