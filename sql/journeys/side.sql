{# An expression: the place of a row's tag among `tags`, or the place after them. #}
case
{% for tag in tags %}
    when tag is not distinct from {{ tag | literal }} then {{ loop.index0 }}
{% endfor %}
    else {{ tags | length }}
end
