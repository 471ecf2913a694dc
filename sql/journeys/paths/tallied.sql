select {{ "side" if sided else "0 as side" }}, {{ columns | join(", ") }}, {{ "sum(weight)::bigint" if weighted else "count(*)" }} as weight
from {{ visits }}
group by {{ "side, " if sided }}{{ columns | join(", ") }}
