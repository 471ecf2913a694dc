select {% for back in range(1, order + 1) %}h{{ back }}, {% endfor %}next, fold, n
from {{ counts }}
{% if current_states %}
where h1 between {{ current_states[0] }} and {{ current_states[1] }}
{% endif %}
