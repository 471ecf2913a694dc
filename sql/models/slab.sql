{# Some rows of a model file's table. A row's id must be its position, so it is checked and not fetched. #}
select {% for name, type in columns.items() if name != "id" %}{{ name | identifier }}::{{ type }} as {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}

from {{ table }}
where rowid >= {{ first }} and rowid < {{ stop }}{{ " and id = rowid" if "id" in columns }}
