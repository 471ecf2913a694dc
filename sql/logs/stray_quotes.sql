{# Whether some field starts with a quote but is not quoted, while no quotes hold a tab or a line break. #}
{% import "logs/macros.sql" as m %}
select
    bool_and(len(string_split(line, chr(9))) = {{ width }})
    and bool_or(not regexp_full_match(line || chr(9), '( *"([^"\t]|"")*" *\t|([^"\t][^\t]*)?\t)*'))
from {{ m.lines(scan) }}
where contains(line, '"')
