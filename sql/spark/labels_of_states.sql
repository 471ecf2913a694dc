{# In hexadecimal, no label can hold the separator. #}
transform(states, state -> cast(unhex(element_at(split('{% for label in labels %}{{ label.encode().hex() }},{% endfor %}', ','), state)) as string))
