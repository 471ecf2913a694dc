{# Standard SQL. A dialect's file overrides the macros that it spells differently. #}

{% macro text(value) %}cast({{ value }} as varchar){% endmacro %}

{% macro quotient(a, b) %}div({{ a }}, {{ b }}){% endmacro %}

{% macro length(list) %}cardinality({{ list }}){% endmacro %}

{% macro ordered_list(value, position) %}array_agg({{ value }} order by {{ position }}){% endmacro %}

{% macro append(list, value) %}array_append({{ list }}, {{ value }}){% endmacro %}

{% macro prepend(value, list) %}array_prepend({{ value }}, {{ list }}){% endmacro %}

{% macro joined(list) %}array_to_string({{ list }}, chr(31)){% endmacro %}

{# Follows a relation in FROM: a row for each item of the list, with its place from 1. #}
{% macro items(list, item, place) %}cross join lateral unnest({{ list }}) with ordinality as items({{ item }}, {{ place }}){% endmacro %}

{# A step for each state of each trail and one to the reset state, with the `order` states before it. #}
{% macro steps(trails, order, reset) %}
select
{% for back in range(1, order + 1) %}
    lag(state, {{ back }}, {{ reset }}) over trail as h{{ back }},
{% endfor %}
    state as next,
    fold,
    weight
from {{ trails }} {{ d.items(d.append("states", reset), "state", "place") }}
{% if order %}
window trail as (partition by user_id, session_id, part, fold order by place)
{% endif %}
{% endmacro %}

{# For numbering rows when it does not matter which gets which number. #}
{% macro any_order() %}{% endmacro %}

{% macro real(value) %}cast({{ value }} as {{ d.type_name("double") }}){% endmacro %}

{# A column type, from DuckDB's name for it. #}
{% macro type_name(name) %}{{ name }}{% endmacro %}

{# The columns h1 … hK of a history, each written as `pattern` says. #}
{% macro history(order, pattern="h%d, ") %}{% for back in range(1, order + 1) %}{{ pattern | replace("%d", back | string) }}{% endfor %}{% endmacro %}
