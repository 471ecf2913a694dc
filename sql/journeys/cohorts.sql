{# Gives each trail the number of its cohort: its tag's place among `names`, or whether it starts from `split` on. #}
{% if split is not none %}
select *, (start_time >= {{ split }})::integer as cohort from {{ trails }}
{% else %}
select trails.*, names.id::integer as cohort
from {{ trails }} as trails join {{ names }} as names on trails.tag is not distinct from names.value
{% endif %}
