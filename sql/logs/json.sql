{# DuckDB reads a fraction as a double, so `exact` first puts quotes round each. Strings are matched only to pass
   over them, and their marks cancel out. #}
select
{% if exact %}
    unnest(from_json(replace(replace(
        regexp_replace(_object, '("(?:[^"\\]|\\.)*")|(-?\d+[.eE][-+\deE]+)', '\1' || chr(1) || '\2' || chr(1), 'g'),
        chr(1) || chr(1), ''), chr(1), '"'), {{ structure | literal }})),
{% else %}
    unnest(from_json(_object, {{ structure | literal }})),
{% endif %}
{% for name in of_file %}
    {{ name | identifier }},
{% endfor %}
    case when _object is null then {{ reason | literal if skip else "error(%s)" % (reason | literal) }} end as _dropped
from {{ objects }}
