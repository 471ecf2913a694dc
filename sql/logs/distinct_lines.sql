{% import "logs/macros.sql" as m %}
select line, count(*) as copies from {{ m.lines(scan) }} group by line
