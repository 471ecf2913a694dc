{# The trails of the users with at most `most` events or, if `heavy`, with more. Without users, each row is one. #}
select * from {{ trails }}
{% if has_users %}
{{ "semi" if heavy else "anti" }} join (select user_id from {{ trails }} group by user_id having sum(len(states)) > {{ most }}) using (user_id)
{% else %}
where len(states) {{ ">" if heavy else "<=" }} {{ most }}
{% endif %}
