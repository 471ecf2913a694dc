{# Tells a table of segments from a log of the same columns, which repeats its users. #}
count(*) = count(distinct #1) and bool_and(segment::integer >= 1 and probability::double between 0 and 1)
