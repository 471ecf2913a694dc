select dropped, {{ "sum(source_rows)::bigint" if lists else "count(*)" }} from {{ relation }} group by dropped order by dropped
