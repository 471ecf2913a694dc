{# With an exponent, every engine reads a number as a double and loses no digit. #}
drop table if exists {{ table }};
create table {{ table }} ({% for name, type in columns.items() %}{{ name }} {{ d.type_name(type) }}{{ ", " if not loop.last }}{% endfor %});
{% for batch in rows | batch(2000) %}
insert into {{ table }} values
{% for row in batch %}
({% for value in row %}{{ "%.16e" % value if value is float else value | literal }}{{ ", " if not loop.last }}{% endfor %}){{ ";" if loop.last else "," }}
{% endfor %}
{% endfor %}
