{# DuckDB gives a thread a whole row group, so a few long trails would all go to one. Each branch is a task too. #}
{% for branch in range(branches) %}
{{ "union all" if not loop.first }}
select * from {{ trails }} where hash(user_id, session_id, part) % {{ branches }} = {{ branch }}
{% endfor %}
