{# Identical lines are grouped before they are split. #}
select
    null::varchar as user_id,
    null::varchar as session_id,
    row_number() over () as part,
    null::bigint as start_time,
    null::bigint as end_time,
{% if separator == " " %}
    string_split(trim(line), ' ') as states,
{% else %}
    list_transform(string_split(line, {{ separator | literal }}), lambda state: trim(state)) as states,
{% endif %}
    copies as weight,
    copies as source_rows,
    null::varchar as dropped
from (
    select line, count(*) as copies
    from read_csv({{ files | literal }}, columns = {'line': 'varchar'}, auto_detect = false, header = false,
                  delim = e'\x01', quote = '', escape = '', hive_partitioning = false)
    group by line
)
where trim(line) != '' and not regexp_matches(line, '^(#|%($|[^0-9A-F]|.[^0-9A-F]))') and trim(line) is distinct from {{ legend | literal }}
