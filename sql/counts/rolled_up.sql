select {{ d.history(order) }}next, fold, sum(n)::bigint as n
from {{ counts }}
group by all
