{# A number from 0 to 1 that is the same for all of a user's trails. A sample takes those below its share. #}
{% macro draw(table) %}
(if({{ table }}.user_id is null, hash({{ table }}.session_id, {{ table }}.part), hash({{ table }}.user_id)) >> 32) / {{ 2 ** 32 }}
{%- endmacro %}

{# Whether a row of the progress is in the sample at the furthest step that it reaches, and so perhaps at others. #}
{% macro sampled(shares) %}
{{ draw("progress") }} < {{ shares | map("float") | list | literal }}[least(level, {{ shares | length }})]
{%- endmacro %}

{# The sampled rows of the progress, each with its trail's states. #}
{% macro examined(progress, trails, shares) %}
select progress.*, trails.states, {{ draw("progress") }} as draw
from {{ progress }} as progress
join {{ trails }} as trails
    on progress.user_id is not distinct from trails.user_id
    and progress.session_id is not distinct from trails.session_id
    and progress.part = trails.part
where {{ sampled(shares) }}
{%- endmacro %}
