{% import "logs/macros.sql" as m %}
select replace(line, chr(160), ' ') as line, count(*) as copies from {{ m.lines(scan) }} group by line
