{% import "logs/macros.sql" as m %}
select
    *
{% if offsets %}
    , {% if files | length > 1 %}{{ offsets | literal }}[file_index::bigint + 1] + {% endif %}file_row_number as _position
{% endif %}
{{ m.of_file(of_file) }}
from read_parquet({{ files | literal }}, union_by_name = true, hive_partitioning = false)
