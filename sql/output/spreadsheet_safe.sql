{# Lists become JSON, and text is escaped. #}
{% from "output/escapes.sql" import escaped %}
select
{% for name, type in columns.items() %}
{% if type.endswith("]") %}
    to_json({{ name | identifier }})
{%- elif type in ("VARCHAR", "BLOB") or type.startswith("ENUM") %}
    {{ escaped(name | identifier ~ "::varchar") }}
{%- else %}
    {{ name | identifier }}
{%- endif %} as {{ (("'" if name[:1] in "=+-@\t\r" and not name[1:].replace(".", "", 1).isdigit() else "") ~ name) | identifier }}{{ "," if not loop.last }}
{% endfor %}
from {{ relation }}
