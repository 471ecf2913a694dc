{# The count rows as words, which are quicker to fetch. The current state is in the lowest bits of the first. #}
select *
from {{ packed or "(select %s n from %s)" % (d.packed(fields), counts) }}
{% if current_states %}
where (word_0 & {{ 2 ** fields[0].bits - 1 }}) between {{ current_states[0] }} and {{ current_states[1] }}
{% endif %}
