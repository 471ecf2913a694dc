{% import "logs/macros.sql" as m %}
{{ m.label(value, type) }}
