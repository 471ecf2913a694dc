{# What one Database has made. Types come last, as tables may use them. #}
select kind, name
from (
    select 'view' as kind, view_name as name, database_name from system.main.duckdb_views() where not internal
    union all
    select 'table', table_name, database_name from system.main.duckdb_tables()
    union all
    select 'type', type_name, database_name from system.main.duckdb_types() where not internal
)
where database_name in ('memory', 'temp') and regexp_full_match(name, '[a-z_0-9]+_{{ owner }}_[0-9]+(_[a-z]+)?')
order by kind = 'type'
