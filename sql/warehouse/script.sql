{% for step in steps %}
-- {{ step.description }}
drop table if exists {{ names[step.name] }};
create table {{ names[step.name] }} as
{{ step.select }};

{% endfor %}
