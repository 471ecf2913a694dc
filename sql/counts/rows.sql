{# The current state is in the lowest bits of the first word. #}
select *
from {{ packed }}
{% if current_states %}
where (word_0 & {{ 2 ** state_bits - 1 }}) between {{ current_states[0] }} and {{ current_states[1] }}
{% endif %}
