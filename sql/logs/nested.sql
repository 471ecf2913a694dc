{# A row for each item of a list of records, beside the columns of the row that holds it. #}
select
{% for name in inner %}
    _item.{{ name | identifier }},
{% endfor %}
{% for name in outer %}
    {{ name | identifier }},
{% endfor %}
    _position as _row
from (select *, unnest(case when len({{ path }}) > 0 then {{ path }} else [null] end) as _item from {{ table }})
