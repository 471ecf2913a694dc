{# Reading a generated column would run its expression. #}
select table_name
from system.main.duckdb_tables()
where database_name = {{ catalog | literal }} and schema_name = 'main' and sql not ilike '%generated always%'
