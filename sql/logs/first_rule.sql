select
    case
{% for pattern, group in rules %}
        when regexp_matches(value, {{ pattern | literal }}) then {{ group | literal }}
{% endfor %}
    end
from {{ labels }}
order by id
