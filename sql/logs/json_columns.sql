{# Lines that are all records, parsed once. A value of another type than its column's is null. #}
{% import "logs/macros.sql" as m %}
select *{{ m.of_file(of_file) }}, null::varchar as _dropped
from read_json(
    {{ scan.files | literal }}, hive_partitioning = false, compression = 'uncompressed',
    columns = { {% for name in fields %}{{ name | literal }}: {{ types[name] | literal }}, {% endfor %}},
    maximum_object_size = {{ scan.longest_line }}, format = 'newline_delimited', records = true, ignore_errors = true
)
