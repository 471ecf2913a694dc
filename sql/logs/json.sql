select
    unnest(from_json(_object, {{ structure | literal }})),
{% for name in of_file %}
    {{ name | identifier }},
{% endfor %}
    case when _object is null then {{ reason | literal if skip else "error(%s)" % (reason | literal) }} end as _dropped
from {{ objects }}
