{# How the time, and each column in `names`, moves along the trails of the first rows. See Steps and Key in ties.py. #}
{% set first_rows = 10000 %}
with head as materialized (
    select *, row_number() over () as place
    from (
        select
            {{ trail }} as trail, {{ file }} as file, {{ time }} as time
{% for name in names %}
{% set text = (name | identifier) ~ "::varchar" %}
            , coalesce(try_cast({{ text }} as double), epoch(try_cast({{ text }} as timestamp)), epoch(try_cast({{ text }} as time))) as key_{{ loop.index }}
{% endfor %}
        from {{ table }}
        limit {{ 1000000 if further else first_rows }}
    )
),

followed as (
    select * from head where time is not null{{ " and trail in (select trail from head where place <= %d)" % first_rows if further }}
),

direction as (
    select
        count(*) filter (time > in_trail) as rises,
        count(*) filter (time < in_trail) as falls,
        {# One step back could be a late row, unless little else goes forwards. #}
        falls > 20 * rises and (falls > 1 or count(*) filter (time > in_log) < 3 and count(*) filter (time > across_files) = 0) as newest_first
    from (
        select
            time,
            lag(time) over (partition by file, trail order by place) as in_trail,
            lag(time) over (partition by trail order by place) as across_files,
            lag(time) over (order by place) as in_log
        from followed
    )
),

ordered as (
    select
        time = lag(time) over visits as tied
{% for name in names %}
        , key_{{ loop.index }} - lag(key_{{ loop.index }}) over visits as change_{{ loop.index }}
        , row_number() over (partition by trail, time, key_{{ loop.index }}) > 1 or (tied and key_{{ loop.index }} is null) as repeats_{{ loop.index }}
{% endfor %}
    from followed, direction
    window visits as (partition by trail order by time, case when newest_first then -place else place end)
),

{# A step counts up by ones, and an offset starts from 0. Fewer than three trails prove neither. #}
counting as (
    select
        trail
{% for name in names %}
{% set key = "key_%d" % loop.index %}
        , count(distinct {{ key }}) = count(*) and (min({{ key }}) in (0, 1) or max({{ key }}) - min({{ key }}) = count(*) - 1) as counts_{{ loop.index }}
{% endfor %}
    from followed
    group by trail
    having count(*) > 2
)

select
    (select count(*) from head) >= {{ first_rows }}, count(*) filter (tied), count(*) filter (not tied),
    any_value(falls), any_value(newest_first)
{% for name in names %}
{% set change = "change_%d" % loop.index %}
    , [count(*) filter (repeats_{{ loop.index }}), count(*) filter (tied and {{ change }} < 0),
       count(*) filter (not tied and {{ change }} > 0), count(*) filter (not tied and {{ change }} < 0),
       (select 100 * count(*) filter (counts_{{ loop.index }}) // greatest(count(*), 3) from counting)]
{% endfor %}
from direction left join ordered on true
