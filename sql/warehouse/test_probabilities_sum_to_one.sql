select k
from {{ transitions }}
group by k{% for back in range(1, order + 1) %}, h{{ back }}{% endfor %}

having abs(sum(probability) - 1) > 1e-9
