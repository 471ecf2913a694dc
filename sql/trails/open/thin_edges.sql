{# Whether next to no trail touches the first fifth of the span, or the last. #}
{% set fifth = (end - start) // 5 %}
select least(count(*) filter (start_time <= {{ start + fifth }}), count(*) filter (end_time >= {{ end - fifth }})) < {{ stray }} * count(*)
from {{ trails }}
