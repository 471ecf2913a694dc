{# The first and last time, without the few that lie far from all the others, as those of a wrong clock do. #}
with times as not materialized (select event_time as time from {{ events }} where dropped is null),

bulk as (select quantile_disc(time, {{ [stray, 1 - stray] | literal }}) as ends, (ends[2] - ends[1]) // 4 as slack from times)

select min(time), max(time) from times, bulk where time between ends[1] - slack and ends[2] + slack
