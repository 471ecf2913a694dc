{# What the dates that are spelt like 3/1/2024 show about the order of day and month. #}
select
    max(a), max(b), count(distinct a), count(distinct b), count(distinct year), count(a), count(*) > count(a),
    bool_and(a = b), bool_and(mark = '.'), bool_or(len(year) = 2)
from (
    select distinct try_cast(part.a as integer) as a, try_cast(part.b as integer) as b, nullif(part.mark, '') as mark, nullif(part.year, '') as year
    from (
        select regexp_extract(start, {{ pattern | literal }}, ['a', 'mark', 'b', 'year']) as part
        from (select distinct left({{ value }}, 18) as start from {{ table }})
        where start != ''
    )
)
