select {% for name, type in columns.items() %}{{ name | identifier }}::{{ type }} as {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}

from {{ relation }}
