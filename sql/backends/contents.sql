{# The kind and name of all that the open file holds. What lies outside its main schema shows as that schema. #}
select name
from (
    select database_name, 'table ' || table_name as name from system.main.duckdb_tables()
    union all
    select database_name, 'view ' || view_name from system.main.duckdb_views() where not internal
    union all
    select database_name, 'macro ' || function_name from system.main.duckdb_functions() where not internal
    union all
    select database_name, 'schema ' || schema_name from system.main.duckdb_schemas() where schema_name != 'main'
)
where database_name = 'saved'
