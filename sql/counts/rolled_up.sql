select {% for back in range(1, order + 1) %}h{{ back }}, {% endfor %}next, fold, sum(n)::bigint as n
from {{ counts }}
group by all
