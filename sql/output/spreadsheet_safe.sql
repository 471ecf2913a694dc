{# Lists become JSON. Text that a spreadsheet would run as a formula gets a leading apostrophe. #}
select
{% for name, type in columns.items() %}
{% if type.endswith("]") %}
    to_json({{ name | identifier }})
{%- elif type == "VARCHAR" or type.startswith("ENUM") %}
    regexp_replace({{ name | identifier }}, '^([=+\-@\t\r])', '''\1')
{%- else %}
    {{ name | identifier }}
{%- endif %} as {{ (("'" if name[:1] in "=+-@" else "") ~ name) | identifier }}{{ "," if not loop.last }}
{% endfor %}
from {{ relation }}
