{# The commonest ways for a trail to begin, up to `depth` states long: the trails that do, and those that end there.
   An opening always comes after its own beginning. #}
with heads as (
    select states[1:{{ depth }}] as head, len(states) <= {{ depth }} as whole, sum(weight) as trails
    from {{ trails }}
    group by head, whole
),

openings as (
    select
        head[1:length] as opening,
        sum(trails)::bigint as trails,
        coalesce(sum(trails) filter (where whole and length = len(head)), 0)::bigint as ended
    from (select *, unnest(range(1, len(head) + 1)) as length from heads)
    group by opening
)

select * from openings order by trails desc, len(opening), opening limit {{ limit }}
