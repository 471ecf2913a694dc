{% import "logs/macros.sql" as m %}
select
{% for name, place in fields.items() %}
    nullif(fields[{{ place }}], '') as {{ name }},
{% endfor %}
    case when len(fields) != {{ width }} then {{ m.fault("enriched event", "line", "Give %d fields a line" % width, skip) }} end as _dropped
from (select line, string_split(line, chr(9)) as fields from {{ m.lines(scan) }} where line != '')
