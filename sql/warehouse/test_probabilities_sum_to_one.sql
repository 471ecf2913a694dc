select k
from {{ transitions }}
group by k{{ d.history(order, ", h%d") }}
having abs(sum(probability) - 1) > 1e-9
