select
{% for field in fields %}
    ((word_{{ field.word }} >> {{ field.shift }}) & {{ 2 ** field.bits - 1 }})::{{ "utinyint" if field.name == "fold" else state_type }} as {{ field.name }},
{% endfor %}
    n
from {{ packed }}
