{# Which of these paths, all as long as the runs, several users took. #}
{% set columns %}{% for _ in paths[0] %}s{{ loop.index }}{{ ", " if not loop.last }}{% endfor %}{% endset %}
select {{ columns }}
from {{ runs }}
semi join (
    values {% for path in paths %}({{ path | join(", ") }}){{ ", " if not loop.last }}{% endfor %}

) as asked ({{ columns }}) using ({{ columns }})
group by all
having min(first_walker) < max(last_walker)
