{# In counts of whole trails every history is left as often as it is reached, so its hashes cancel. #}
{% set history %}{{ d.history(order, "h%d::integer, ") }}0{% endset %}
{% set reached %}{% for back in range(order) %}if(next = 0, 0, {{ "h%d" % back if back else "next" }})::integer, {% endfor %}0{% endset %}
select
    coalesce(sum(n) filter (next > 0), 0),
    coalesce(sum(n) filter (next = 0), 0),
    bool_and(coalesce(
        n > 0 and fold < {{ folds }}{% for name in columns %} and {{ name }} between 0 and {{ states }}{% endfor %}, false
    )),
    sum(n::hugeint * ((hash({{ history }}) >> 33)::bigint - (hash({{ reached }}) >> 33)::bigint)) = 0
from {{ counts }}
