{# The columns in `types` hold their values as JSON text. #}
select *{% if types %} replace ({% for name, type in types.items() %}{{ name | identifier }}::varchar::json::{{ type }} as {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}){% endif %}

from {{ relation }}
