{# The first rows that have a value. #}
select * from (select {{ value }} from {{ table }}) as first_rows(value) where value::varchar != '' limit {{ rows }}
