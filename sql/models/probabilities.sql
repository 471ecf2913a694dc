{# Adds the model's `probability` to each row of `steps`, which has h1 … hK and next as the model's state numbers;
   a state that the model does not know is null. `depth` is the longest chain of distributions that back off, and
   `slots` counts the known states, the reset state and one more for states never seen. Standard SQL throughout. #}
select
    steps.*,
{% for level in range(1, depth + 1) %}
    coalesce(t{{ level }}.probability, d{{ level }}.backoff *
{% endfor %}
    {% set uniform = "%.17e" % (1 / slots) %}{{ uniform }}{{ (", " ~ uniform ~ ")") * depth }} as probability
from {{ steps }} as steps
left join {{ contexts }} as c0 on c0.id = 0
{% for back in range(1, order + 1) %}
left join {{ contexts }} as c{{ back }} on c{{ back }}.parent = c{{ back - 1 }}.id and c{{ back }}.state = steps.h{{ back }}
{% endfor %}
left join {{ distributions }} as d1 on d1.id = coalesce({% for back in range(order, -1, -1) %}c{{ back }}.distribution{{ ", " if back }}{% endfor %})
{% for level in range(1, depth + 1) %}
{% if level > 1 %}
left join {{ distributions }} as d{{ level }} on d{{ level }}.id = d{{ level - 1 }}.parent
{% endif %}
left join {{ transitions }} as t{{ level }} on t{{ level }}.distribution = d{{ level }}.id and t{{ level }}.next = steps.next
{% endfor %}
