{# With an exponent, every engine reads a number as a double and loses no digit. #}
drop table if exists {{ table }};
create table {{ table }} ({% for name, type in columns.items() %}{{ name }} {{ d.type_name(type) }}{{ ", " if not loop.last }}{% endfor %});
{# Nearly all rows hold only numbers, and one format string writes those several times faster. #}
{% set numbers = "varchar" not in columns.values() %}
{% set pattern %}({% for type in columns.values() %}{{ "%.16e" if type == "double" else "%d" }}{{ ", " if not loop.last }}{% endfor %}){% endset %}
{% for batch in rows | batch(2000) %}
insert into {{ table }} values
{% for row in batch %}
{% if numbers and none not in row %}
{{ pattern % row }}
{%- else %}
({% for value in row %}{{ "%.16e" % value if value is float else value | literal }}{{ ", " if not loop.last }}{% endfor %})
{%- endif %}{{ ";" if loop.last else "," }}
{% endfor %}
{% endfor %}
